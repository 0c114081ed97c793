"""The fast path: run a convolutional front only where a mask reaches."""
