"""`classify`: arteries, capillaries and veins."""
