"""The page, its sections and assets, and films."""
