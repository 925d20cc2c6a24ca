"""The layout graft: its inputs, its network and its files."""
