"""`track`: the vessels of one field through time."""
