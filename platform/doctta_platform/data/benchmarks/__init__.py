"""The benchmarks: where their files are, and how they become a source and a target."""
