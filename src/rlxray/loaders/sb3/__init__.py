"""Stable-Baselines3 agents: zips, zoo folders, Hub repositories and live models."""
