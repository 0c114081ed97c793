"""Readers for the logs of other tools. None of them writes anything."""
