"""What a network reads: windows of words, their geometry, and batches of them."""
