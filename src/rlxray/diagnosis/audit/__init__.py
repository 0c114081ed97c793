"""Experiments on an environment, with no agent and no training."""
