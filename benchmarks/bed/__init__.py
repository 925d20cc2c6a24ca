"""The test bed: development shifts, on which defaults are chosen. It reads no reported target."""
