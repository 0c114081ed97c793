"""Where a policy is fragile: its unstable directions, and attacks and shifts."""
