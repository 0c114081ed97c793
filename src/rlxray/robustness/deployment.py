"""What differs on a real machine: delays, sensor noise, and actuators of another strength."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlxray._internal.image_layout import image_parts
from rlxray._internal.statistics import mean_with_interval
from rlxray._internal.trees import Array, Tree, from_leaves, map_leaves, named_leaves, take
from rlxray.agents.agent import Agent
from rlxray.agents.validation import is_categorical
from rlxray.robustness.curves import Condition, Gain, play_curves
from rlxray.robustness.ranges import observed_space, range_of
from rlxray.robustness.stress_report import Disturbance, StressTrial
from rlxray.rollouts.evaluate import play_episodes
from rlxray.rollouts.runner import Episode

WIDTH = 64


class _Fault(NamedTuple):
    title: str
    unit: str
    nominal: float
    ladders: tuple[tuple[float, ...], ...]


_DELAYS = ((1, 2, 3, 4),)
_FAULTS = {
    "action-delay": _Fault("Action delay", "steps", 0, _DELAYS),
    "observation-delay": _Fault("Observation delay", "steps", 0, _DELAYS),
    "sensor-noise": _Fault("Sensor noise", "standard deviations", 0, ((0.03, 0.1, 0.3, 1),)),
    "actuator-gain": _Fault(
        "Actuator gain", "times the action", 1, ((0.9, 0.75, 0.5), (1.1, 1.25, 1.5))
    ),
}
_PIXEL_NOISE = _Fault("Sensor noise", "of the range", 0, ((0.003, 0.01, 0.03, 0.1),))


def deployment_curves(
    agent: Agent,
    reference: Tree,
    clean: StressTrial,
    gain: Gain,
    seeds: Sequence[int],
    max_steps: int,
    advance: Callable[[int, int], None],
) -> list[Disturbance]:
    """`reference` holds states of normal play, whose spread sizes the noise."""
    faults = _FAULTS | ({"sensor-noise": _PIXEL_NOISE} if image_parts(reference) else {})
    unfit = {}
    if not isinstance(agent.spaces[1], gym.spaces.Box):
        unfit["actuator-gain"] = "It scales continuous actions, and these are discrete."
    if all(is_categorical(agent, *part) for part in named_leaves(reference).items()):
        unfit["sensor-noise"] = "The observation is a category, to which no noise can be added."

    def play(conditions: Sequence[Condition]) -> dict[Condition, StressTrial]:
        jobs = [condition for condition in conditions for _ in seeds]
        machine = _Machine(agent, reference, jobs)
        _, episodes = play_episodes(
            agent,
            [*seeds] * len(conditions),
            WIDTH,
            max_steps,
            lambda done: advance(done, len(jobs)),
            machine.sense,
            machine.actuate,
            lambda _: None,
        )
        returns = np.reshape([each.score for each in episodes], (len(conditions), -1))
        return {
            condition: StressTrial(condition.strength, row, mean_with_interval(row))
            for condition, row in zip(conditions, returns, strict=True)
        }

    ladders = [
        [Condition(name, strength) for strength in ladder]
        for name, fault in faults.items()
        for ladder in fault.ladders * (name not in unfit)
    ]
    found, curves = [], play_curves(ladders, play, gain)
    for name, (title, unit, nominal, _) in faults.items():
        trials = curves.get(name, ())
        trials += (StressTrial(nominal, clean.returns, clean.score),) * bool(trials)
        found.append(
            Disturbance(
                name,
                "deployment",
                unit,
                unfit.get(name),
                trials=tuple(sorted(trials, key=lambda trial: trial.strength)),
                title=title,
                breaking_point=gain.breaking_point(trials, nominal),
            )
        )
    return found


class _Machine:
    """A delay begins by repeating the first observation or action, so it invents none."""

    def __init__(self, agent: Agent, reference: Tree, jobs: Sequence[Condition]) -> None:
        self._jobs, self._actions = jobs, agent.spaces[1]
        self._ranges = {
            name: range_of(name, seen, observed_space(agent), by_spread=True)
            for name, seen in named_leaves(reference).items()
            if not is_categorical(agent, name, seen)
        }

    def sense(self, observations: Tree, memory: Tree, episodes: Sequence[Episode]) -> Tree:
        parts = named_leaves(observations)
        parts |= {
            name: parts[name].astype(np.result_type(parts[name], np.float32))
            for name in self._ranges
        }
        for row, episode in enumerate(episodes):
            name, strength = self._jobs[episode.number]
            if name == "observation-delay":
                late = _delayed(episode, map_leaves(np.copy, take(parts, row)), int(strength))
                for key, part in parts.items():
                    part[row] = late[key]
            elif name == "sensor-noise":
                episode.scratch = episode.scratch or np.random.default_rng([episode.seed, 2])
                for key, (low, high, scale) in self._ranges.items():
                    seen, noise = (
                        parts[key][row],
                        episode.scratch.standard_normal(scale.shape, np.float32),
                    )
                    # What lay outside its declared range is not dragged into it.
                    parts[key][row] = np.minimum(
                        np.maximum(seen + strength * scale * noise, np.minimum(low, seen)),
                        np.maximum(high, seen),
                    )
        return from_leaves(observations, parts)

    def actuate(self, actions: Array, episodes: Sequence[Episode]) -> Array:
        applied, space = actions.copy(), self._actions
        for row, episode in enumerate(episodes):
            name, strength = self._jobs[episode.number]
            if name == "action-delay":
                applied[row] = _delayed(episode, actions[row].copy(), int(strength))
            elif name == "actuator-gain" and isinstance(space, gym.spaces.Box):
                applied[row] = (strength * actions[row]).clip(space.low, space.high)
        return applied


def _delayed(episode: Episode, newest: Any, steps: int) -> Any:
    episode.scratch = episode.scratch or deque(maxlen=steps + 1)
    episode.scratch.append(newest)
    return episode.scratch[0]
