"""Adversarial attacks on observations."""
