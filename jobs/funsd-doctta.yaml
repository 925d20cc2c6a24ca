# doctta-platform sweep funsd-doctta
# doctta-platform sweep funsd-doctta --preset gpu    # on LayoutLM-base
#
# The DocTTA paper's protocol: its three losses as published, a search over its values of the
# learning rate, batch size and entropy threshold, and source validation to choose the winner.
# The paper tries every combination. Here Optuna proposes the trials and Ray Tune runs them.

name: funsd-doctta
method: doctta
select: source-val
seed: 0

data:
  benchmark: funsd
  target_pages: 50
  validation_pages: 10

adapt:
  diversity_weight: 1
  hide_masked: true

search:
  space:
    learning_rate: [1.0e-5, 2.5e-5, 5.0e-5]
    batch_size: [1, 4, 5, 8, 32, 40, 48, 64]
    entropy_threshold: [1.5, 2]

when:
  - preset: laptop
    search:
      trials: 8
