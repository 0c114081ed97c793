"""What each RL library calls things. A new library is one entry in `libraries.py`."""
