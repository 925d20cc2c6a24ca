"""Backbones behind one interface: their inputs, their heads and their files."""
