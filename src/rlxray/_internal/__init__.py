"""Plumbing that every layer shares. Nothing here knows about RL."""
