"""Ways to train a model, one module each. Their settings are in `specs/methods.py`."""
