"""`view`: a result over its image. Only `layers`, `panel`, `tracer` and `window` import napari or Qt."""
