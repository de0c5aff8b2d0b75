"""A learned filter that finds the core of each vessel, from the coarsest level of an image pyramid to the finest."""
