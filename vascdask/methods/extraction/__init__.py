"""From a block of the contrast map to pieces of the graph. These are plain functions of arrays."""
