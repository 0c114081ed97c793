"""Playing whole episodes with some numbers of the observation held at their usual values."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from rlxray._internal.trees import Array, Tree, from_leaves, named_leaves, parts_of
from rlxray.agents.agent import Agent
from rlxray.agents.features import Features
from rlxray.rollouts.collect import rollout
from rlxray.rollouts.evaluate import play_episodes
from rlxray.rollouts.runner import Episode

TYPICAL_FRAMES, PARALLEL = 500, 64
Hidden = Mapping[str, Array]
"""For some parts of the observation: true where a number is hidden."""


class Hider:
    def __init__(self, agent: Agent, seed: int, max_steps: int) -> None:
        self._agent, self._max_steps = agent, max_steps
        sample = rollout(agent, seed=seed, frames=TYPICAL_FRAMES, film=False, max_steps=max_steps)
        self.frames, self.labels = parts_of(sample.observations), sample.labels
        self.features = Features.of(self.frames, self.labels)
        self._seen = named_leaves(self.frames)
        self._typical = {
            part: np.quantile(seen, 0.5, axis=0, method="lower")
            for part, seen in self._seen.items()
        }

    def never_changed(self, hidden: Hidden) -> bool:
        return all(
            (self._seen[k] == self._typical[k])[:, where].all() for k, where in hidden.items()
        )

    def returns(
        self, hidden: Sequence[Hidden], seeds: Sequence[int], advance: Callable[[int], None]
    ) -> Array:
        """One episode for each pair of what is hidden and a seed."""
        masks = {part: np.array([each[part] for each in hidden]) for part in hidden[0]}

        def disturb(observations: Tree, memory: Tree, playing: Sequence[Episode]) -> Tree:
            parts, rows = named_leaves(observations), [episode.number for episode in playing]
            shown = {
                k: np.where(mask[rows], self._typical[k], parts[k]) for k, mask in masks.items()
            }
            return from_leaves(observations, parts | shown)

        _, results = play_episodes(self._agent, seeds, PARALLEL, self._max_steps, advance, disturb)
        return np.array([episode.score for episode in results])
