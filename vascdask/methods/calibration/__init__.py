"""Every threshold and scale, estimated once for a whole volume from a sample of it."""
