"""Shifts for models without fields, scored by entities. Some are synthetic."""
