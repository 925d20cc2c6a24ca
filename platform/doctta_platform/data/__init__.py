"""A tenant's datasets and the benchmarks: adding documents, and splitting them for a job."""
