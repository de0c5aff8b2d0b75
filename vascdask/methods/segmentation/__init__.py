"""From an image to its contrast map, which includes the mask. These are plain functions of arrays."""
