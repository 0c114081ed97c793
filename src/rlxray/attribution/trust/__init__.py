"""Evidence for and against each map, and tests of what a region is worth."""
