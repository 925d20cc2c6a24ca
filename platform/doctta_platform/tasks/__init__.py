"""The tasks: what a network is taught, how its scores are decoded, and how they are scored."""
