# doctta-platform sweep semeval-time
#
# Adapts a tagger of time expressions from news to food-security reports, with Self-Adapter, and
# writes what it finds as Anafora XML.

name: semeval-time
method: self-adapter
seed: 0

data:
  benchmark: semeval-time

when:
  # The paper hides masked tokens from attention. Our source model is trained with them in view.
  - preset: [quick, laptop, gpu]
    method: [doctta, docuda]
    adapt:
      hide_masked: false
