"""Play an agent and run every analysis on what it did."""
