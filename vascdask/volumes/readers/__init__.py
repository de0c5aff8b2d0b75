"""One module for each format of image."""
