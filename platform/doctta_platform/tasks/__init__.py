"""Tagging: windows in, entities out, and how they are scored."""
