"""Job specs: what a job may say, its presets and its overrides."""
