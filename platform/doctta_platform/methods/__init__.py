"""Ways to train a model: one module a method."""
