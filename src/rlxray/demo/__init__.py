"""The example report, and the agent that ships for it."""
