"""`measure`: densities, shapes and maps of a graph."""
