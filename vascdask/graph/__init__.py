"""The table-backed graph, and what is done to it as a whole."""
