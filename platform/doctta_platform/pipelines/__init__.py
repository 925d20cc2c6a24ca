"""What each kind of job does: `train`, `sweep` (which `adapt` is too) and `compare`."""
