"""The Document, its geometry and its Parquet form."""
