"""Outside files in, Documents out: one module a format."""
