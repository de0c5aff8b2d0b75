"""The result folder, the guard of output folders, and graphs in the formats of other tools."""
