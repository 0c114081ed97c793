"""Making and describing environments."""
