"""An operator's commands: tenants, `gc`, `doctor` and `connect`."""
