"""What an agent looks at."""
