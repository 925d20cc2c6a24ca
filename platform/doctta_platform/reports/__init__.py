"""What a finished job tells a person."""
