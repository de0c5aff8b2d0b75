"""Zhang's estimation of oriented centrelines in thin trees, as plain functions of arrays."""
