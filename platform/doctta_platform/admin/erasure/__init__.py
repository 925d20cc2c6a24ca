"""Erasing documents, datasets and model versions, so that nothing of them stays in the store."""
