"""The stages of `run`. `trace.trace_vessels` lists them."""
