"""Time and disk of a run, from a short trial on its input."""
