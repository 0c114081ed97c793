"""The checks of an environment. Each takes the `Experiments`."""
