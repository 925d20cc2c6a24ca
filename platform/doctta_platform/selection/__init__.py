"""Choosing a model without the target's labels."""
