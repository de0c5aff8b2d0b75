"""An image in, a field out. Plain functions of arrays."""
