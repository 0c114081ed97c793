"""Training histories: the run format, and importers for the logs of other tools."""
