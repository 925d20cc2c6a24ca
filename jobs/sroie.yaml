# doctta-platform sweep sroie
#
# Adapts an extractor of company, date, address and total from SROIE's cleaner receipts to its
# most blurred, skewed, coloured and wide-margined ones.

name: sroie
seed: 0

data:
  benchmark: sroie

when:
  # The paper hides masked tokens from attention. Our source model is trained with them in view.
  - preset: [quick, laptop, gpu]
    method: [doctta, docuda]
    adapt:
      hide_masked: false
