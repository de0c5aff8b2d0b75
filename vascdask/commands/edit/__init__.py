"""`edit`: filter and correct a graph."""
