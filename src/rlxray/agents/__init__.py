"""One differentiable view of any policy, its loaders, and play."""
