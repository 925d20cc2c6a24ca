"""Where a model has fields: each one's best whole value, and whether that is the right one."""
