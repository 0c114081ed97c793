"""From a path or a model to an `Agent`. `registry.py` lists the loaders."""
