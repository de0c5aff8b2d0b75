"""Direction and flow on a graph, as plain functions of arrays."""
