"""A block of the field in, pieces of graph out. Plain functions of arrays."""
