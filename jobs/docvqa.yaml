# doctta-platform sweep docvqa
# doctta-platform sweep docvqa --set data.source_domain=L --set data.target_domain=F --set name=l-f
#
# Adapts a question answerer from one kind of DocVQA question to another.
# E: emails and letters. F: figures and diagrams. T: tables and lists. L: layout.

name: docvqa
seed: 0

data:
  benchmark: docvqa
  source_domain: T
  target_domain: E

when:
  # The paper hides masked tokens from attention. Our source model is trained with them in view.
  - preset: [quick, laptop, gpu]
    method: [doctta, docuda]
    adapt:
      hide_masked: false
