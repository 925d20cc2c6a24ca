"""Real changes of template, scored by the values that come out right."""
