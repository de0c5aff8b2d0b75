"""Arteries, capillaries and veins, and what follows from them."""
