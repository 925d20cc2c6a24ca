# doctta-platform sweep funsd
#
# Adapts a tagger trained on FUNSD's densely filled forms to its 50 sparsest ones.
# The preset supplies the backbone and the budget; `--dry-run` prints every setting.

name: funsd
seed: 0

data:
  benchmark: funsd
  target_pages: 50
  validation_pages: 10

when:
  # The paper hides masked tokens from attention. Our source model is trained with them in view.
  - preset: [quick, laptop, gpu]
    method: [doctta, docuda]
    adapt:
      hide_masked: false
