"""The processes that read uploads and run models."""
