"""`orient`: directions and flows for any graph."""
