"""`learning_study`: one trajectory, seen through several agents (Greydanus et al., 2018)."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rlxray._internal.errors import InputError, NotApplicable
from rlxray._internal.progress import Progress, silent
from rlxray._internal.trees import Tree, map_leaves, parts_of, stack, take
from rlxray.agents.agent import Agent
from rlxray.agents.memory import next_memory, takes_action_mask, with_action_masks
from rlxray.agents.output_checks import require_agent
from rlxray.agents.outputs import as_array
from rlxray.agents.validation import validated
from rlxray.attribution.attention import attention_maps
from rlxray.attribution.maps import SaliencyMaps
from rlxray.attribution.saliency import saliency_maps
from rlxray.explain.explanation import LearningStudy, Stage
from rlxray.rollouts.rollout import Rollout


def learning_study(
    agents: Sequence[Agent],
    played: Rollout,
    *,
    before: Rollout | None = None,
    last_maps: SaliencyMaps | None = None,
    stride: int = 5,
    sigma: float = 5.0,
    progress: Progress = silent,
) -> LearningStudy:
    """Show the same frames to several agents, to see how saliency changes with training.

    This follows Greydanus et al. (2018). A recurrent agent builds its own memory along the rollout,
    as if it had taken the rollout's actions.

    Args:
        agents: Agents with the same spaces, such as checkpoints from the earliest to the latest.
        played: The `Rollout` whose frames they all see.
        before: The play that led up to `played`, if that was made with `skip`. Recurrent agents
            build their memory on it first.
        last_maps: The last agent's maps of these frames, if you have them already.
        stride: The distance between the centres of the blurs, in pixels.
        sigma: The standard deviation of each blur's Gaussian mask, in pixels.
        progress: Called as `progress(stage, done, total)` while the work goes on.

    Returns:
        A `LearningStudy` with one stage for each agent, which `write_report` can show.

    Examples:
        >>> early = rlxray.wrap(torch.nn.Linear(4, 2), "q", name="early")
        >>> late = rlxray.wrap(torch.nn.Linear(4, 2), "q", name="late", make_env="CartPole-v1")
        >>> study = rlxray.learning_study([early, late], rlxray.rollout(late, frames=5, film=False))
        >>> [(stage.name, stage.maps.actor.shape) for stage in study.stages]
        [('early', (5, 4)), ('late', (5, 4))]
    """
    check_same_view(agents)
    if not isinstance(played, Rollout):
        raise InputError("learning_study takes the result of rlxray.rollout, for its actions too.")
    stages = []
    for index, agent in enumerate(agents):
        progress("Replaying", index, len(agents))
        memory = memory_along(agent, [before, played] if before else [played])
        memory = take(memory, slice(-len(played), None))
        maps = last_maps if index == len(agents) - 1 else None
        inputs = validated(agent, played.observations, memory)
        maps = maps or saliency_maps(agent, inputs, stride=stride, sigma=sigma)
        attention = None
        with suppress(NotApplicable):
            attention = attention_maps(agent, inputs)
        stages.append(Stage(agent.name, maps, attention, None))
    progress("Replaying", len(agents), len(agents))
    final = stages[-1].maps
    return LearningStudy(
        played, tuple(replace(stage, agreement=_agreement(stage.maps, final)) for stage in stages)
    )


def check_same_view(agents: Sequence[Agent]) -> None:
    if not (isinstance(agents, Sequence) and agents):
        raise InputError("Give a list of agents to replay the frames through.")
    for agent in agents:
        require_agent(agent)
        for ours, theirs in zip(agent.spaces, agents[-1].spaces, strict=True):
            if ours is not None and theirs is not None and ours != theirs:
                raise InputError(
                    f"{agent.name} has the space {ours}, and {agents[-1].name} has {theirs}, so "
                    "they cannot share frames. Let each play its own, without --same-frames."
                )


def memory_along(agent: Agent, rollouts: Sequence[Rollout]) -> Tree:
    """The memory that `agent` would have had before each frame, had it taken those actions."""
    if agent.memory is None:
        return None
    kept, memory = [], agent.fresh_memory(1)
    with agent.analysing():
        for played in rollouts:
            frames, theirs = parts_of(played.observations), parts_of(played.memory)
            for step in range(len(played)):
                now = slice(step, step + 1)
                memory = agent.fresh_memory(1) if played.step[step] == 0 else memory
                if takes_action_mask(theirs):
                    memory = with_action_masks(memory, theirs["action_mask"][now])
                kept.append(map_leaves(lambda leaf: as_array(leaf[0]).copy(), memory))
                outputs = agent(take(frames, now), memory)
                memory = next_memory(
                    agent, memory, outputs, played.actions[now], played.rewards[now]
                )
    return stack(kept)


def _agreement(ours: SaliencyMaps, final: SaliencyMaps) -> float | None:
    if len(final.decisions.sizes) != 1:
        return None
    return float(np.mean(ours.decisions.greedy == final.decisions.greedy))
