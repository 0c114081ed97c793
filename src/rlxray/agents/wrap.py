"""`wrap`: make an `Agent` of any PyTorch module, or of a function of arrays."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import gymnasium as gym
import torch
from torch import Tensor, nn

from rlxray._internal.errors import InputError, blaming
from rlxray._internal.trees import Tree, map_leaves
from rlxray.agents.agent import Agent, Crop
from rlxray.agents.labels import PLAY_STYLES, PlayStyle
from rlxray.agents.numpy_function import NumpyFunction
from rlxray.agents.outputs import check_names
from rlxray.envs.make import MakeEnv, env_maker


def wrap(
    module: nn.Module | Callable[..., Any],
    outputs: str | Sequence[str] = ("logits", "value"),
    *,
    make_env: str | MakeEnv | None = None,
    memory: Tree = None,
    forward: Callable[..., Any] | None = None,
    crop: Crop | None = None,
    squash: bool | tuple[Any, Any] = False,
    play: PlayStyle | None = None,
    epsilon: float = 0.01,
    name: str | None = None,
    action_names: Sequence[str] | None = None,
    feature_names: Sequence[str] | Mapping[str, Sequence[str]] | None = None,
    device: str | torch.device | None = None,
) -> Agent:
    """Make an `Agent` of any policy. The module is used as it is, and never changed.

    It is called as `module(observations)`, or `module(observations, memory)` if `memory` is given,
    with a float batch in the environment's own units.

    Args:
        module: The policy network or Q-network. It may also be a TorchScript module, or a function
            from NumPy arrays to arrays, for which analyses that need gradients are left out.
        outputs: A name for each thing that it returns, in order. Give exactly one of `logits`,
            `probabilities`, `q`, `mean` and `distribution`, and any of `log_std`, `value`,
            `memory`, `attention` and `_` (ignored).
        make_env: A Gymnasium id, or a function that makes the environment. Only play needs it.
        memory: The memory at the start of an episode, without a batch axis: a tensor, tuple or
            dict. Play fills the dict keys `action_mask`, `last_action` and `last_reward`.
        forward: Called as `forward(module, observations[, memory])` in place of the module.
        crop: The (top, bottom, left, right) of the rendered screen that the observation shows.
        squash: Makes the action tanh(mean), stretched to the given (low, high) or, if True, to the
            bounds of the action space.
        play: `greedy`, `sample` or `epsilon-greedy`. The default is greedy, except on Atari, where
            logits are sampled and Q-values are played ε-greedily.
        epsilon: The probability of a random action in ε-greedy play.
        name: The agent's name in reports. The default is the name of the module's class.
        action_names: A name for each action.
        feature_names: A name for each number of a vector observation. For a Dict observation, give
            a dict of such lists.
        device: Where to run the network. If that is not where it is, the agent gets a copy.

    Returns:
        The `Agent`, which every analysis takes.

    Examples:
        >>> net = torch.nn.ModuleDict({"pi": torch.nn.Linear(4, 2), "v": torch.nn.Linear(4, 1)})
        >>> agent = rlxray.wrap(net, ("logits", "value"), forward=lambda n, x: (n.pi(x), n.v(x)))
        >>> agent(np.zeros((3, 4))).value.shape
        torch.Size([3])
    """
    if isinstance(module, type | Agent) or not callable(module):
        raise InputError(
            f"`wrap` needs a torch.nn.Module or a function, not {type(module).__name__}. "
            "For an SB3 model or a path, use rlxray.load_agent."
        )
    if not isinstance(module, nn.Module):
        if forward is not None:
            raise InputError("`forward` is for a torch.nn.Module. Put its work in your function.")
        own = getattr(module, "__name__", "")
        name, module = name or (own if own.isidentifier() else None), NumpyFunction(module)
    if forward is None and inspect.getattr_static(module, "forward") is nn.Module.forward:
        raise InputError(
            f"{type(module).__name__} has no forward method. Say how to call it, as in "
            "forward=lambda net, x: (net.actor(x), net.critic(x))."
        )
    names = (outputs,) if isinstance(outputs, str) else tuple(outputs)
    check_names(names, has_memory=memory is not None)
    if crop is not None and not (
        len(crop) == 4 and 0 <= crop[0] < crop[1] and 0 <= crop[2] < crop[3]
    ):
        raise InputError(f"crop={crop} is not (top, bottom, left, right) in screen pixels.")
    with blaming("Cannot read `memory`", "Give a tensor, or a tuple or dict of tensors."):
        memory = tuple(memory) if isinstance(memory, list) else memory
        memory = map_leaves(lambda leaf: torch.as_tensor(leaf).detach().clone(), memory)
    agent = Agent(
        module,
        names,
        name or getattr(module, "original_name", type(module).__name__),
        memory=memory,
        forward=forward,
        make_env=None if make_env is None else env_maker(make_env),
        crop=crop,
        action_names=action_names,
        feature_names=feature_names,
    )
    if squash:
        agent = replace(agent, squash=_bounds(agent, squash))
    return with_play_style(agent, play, epsilon).on(device)


def with_play_style(agent: Agent, play: PlayStyle | None, epsilon: float | None = None) -> Agent:
    """`agent` with another way of playing. None keeps what it has."""
    if play is not None and play not in PLAY_STYLES:
        raise InputError(f"play={play!r} is not one of: {', '.join(PLAY_STYLES)}.")
    if epsilon is not None and not 0 <= epsilon <= 1:
        raise InputError(f"epsilon must be between 0 and 1, but it is {epsilon}.")
    epsilon = agent.epsilon if epsilon is None else epsilon
    return replace(agent, play=play or agent.play, epsilon=epsilon)


def _bounds(agent: Agent, squash: bool | tuple[Any, Any]) -> tuple[Tensor, Tensor]:
    if isinstance(squash, bool):
        space = agent.spaces[1]
        if not (isinstance(space, gym.spaces.Box) and space.is_bounded()):
            raise InputError(
                "squash=True needs a make_env with bounded continuous actions. "
                "Otherwise pass the bounds, as squash=(low, high)."
            )
        squash = (space.low, space.high)
    low, high = (torch.as_tensor(bound).flatten() for bound in squash)
    return low, high
