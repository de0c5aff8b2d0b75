"""An inbox of volumes in, an archive of results out, with nobody watching."""
