"""Copies of a module's tree. `deepcopy` fails on one that has kept a tensor with its graph."""

from torch import nn


def twin_of(module: nn.Module, twins: dict[nn.Module, nn.Module]) -> nn.Module:
    """In eval mode, with its own hooks and the same weights. `twins` gains each part's twin."""
    if module not in twins:
        twin = twins[module] = object.__new__(type(module))
        children = {
            name: None if m is None else twin_of(m, twins) for name, m in module._modules.items()
        }
        hooks = {
            name: value.copy()
            for name, value in vars(module).items()
            if name.startswith("_forward_") and isinstance(value, dict)
        }
        vars(twin).update(vars(module), **hooks, training=False, _modules=children)
    return twins[module]


def with_own_weights(module: nn.Module) -> nn.Module:
    twins: dict[nn.Module, nn.Module] = {}
    whole = twin_of(module, twins)
    for twin in twins.values():
        twin._parameters = {
            name: None if weight is None else nn.Parameter(weight.detach().clone(), False)
            for name, weight in twin._parameters.items()
        }
    return whole
