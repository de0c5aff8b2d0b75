"""One self-contained page about a result, drawn from a bounded sample of it."""
