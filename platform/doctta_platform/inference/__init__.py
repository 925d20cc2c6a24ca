"""Prediction, from a document to its result. Training, the CLI and the server share it."""
