"""Corrections and filters of a finished graph."""
