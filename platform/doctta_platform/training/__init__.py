"""The one training loop, and the worker that runs it. Nothing here needs Ray."""
