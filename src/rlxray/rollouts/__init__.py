"""The one loop that plays an agent, and what play leaves behind."""
