"""Files in a folder or on S3, behind one set of operations."""
