"""Findings, and the checks that make them."""
