"""`run`: an image or a mask in, a result folder out."""
