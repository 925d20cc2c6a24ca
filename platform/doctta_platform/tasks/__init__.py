"""The tasks: windows in, entities or answers out, and how they are scored."""
