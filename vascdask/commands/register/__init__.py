"""The public `register`: its inputs, its steps in order, and its outputs."""
