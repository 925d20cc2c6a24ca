# doctta-platform sweep funsd
#
# Adapts a tagger trained on FUNSD's densely filled forms to its 50 sparsest ones, with DocTTA.
# The preset supplies the backbone and the budget; `--dry-run` prints every setting.

name: funsd
method: doctta
seed: 0

data:
  benchmark: funsd
  target_pages: 50
  validation_pages: 10

adapt:
  # The paper hides masked tokens from attention. Our source model is trained with them in view.
  hide_masked: false

search:
  space:
    learning_rate: {low: 1.0e-5, high: 5.0e-5, log: true}
    batch_size: [4, 8, 16]
    # In nats. With 7 tags, 1.95 keeps every pseudo-label.
    entropy_threshold: {low: 0.3, high: 2.0}
    # The paper's is 1. It pulls toward uniform tags, which forms do not have, so 0 is tried too.
    diversity_weight: [0, 0.1, 1]
