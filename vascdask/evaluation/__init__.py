"""Phantoms with a known graph, and the error rates of a found graph against it."""
