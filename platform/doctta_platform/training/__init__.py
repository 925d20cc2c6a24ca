"""The one training loop, and prediction. Nothing here needs Ray."""
