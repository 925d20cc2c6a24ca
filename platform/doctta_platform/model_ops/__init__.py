"""Commands on a stored model: evaluate, review, calibrate, compare, import and export."""
