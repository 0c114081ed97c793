"""`hint_study`: a student that plays well for the wrong reason (Greydanus et al., 2018)."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from rlxray._internal.errors import InputError
from rlxray._internal.progress import Progress, silent
from rlxray._internal.trees import Array, stack
from rlxray.agents.agent import Agent
from rlxray.agents.memory import next_memory, takes_action_mask
from rlxray.agents.output_checks import require_agent
from rlxray.agents.wrap import wrap
from rlxray.envs.grey_screens import GreyScreens, rendered
from rlxray.envs.make import Env, open_env
from rlxray.training.distill import SIZE, STACK, fit_student
from rlxray.training.env_specs import count_actions

SLOTS_ACROSS = 14


@dataclass(frozen=True)
class HintStudy:
    """What `hint_study` returns: a student that can cheat, and a control that cannot.

    Examples:
        >>> net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(84 * 84, 3))
        >>> teacher = rlxray.wrap(net, "q", make_env="rlxray/Catch-v0")
        >>> rlxray.hint_study(teacher, rounds=1, frames=4).control.notes
        ('The lit slot at the top left of its screen shows a random action.',)
    """

    hinted: Agent
    """The student whose screen shows the teacher's best action, as a lit slot at the top left."""
    control: Agent
    """The student whose slots light at random, so that it has to watch the game."""


def hint_study(
    teacher: Agent,
    *,
    rounds: int = 4,
    frames: int = 6000,
    seed: int = 0,
    progress: Progress = silent,
) -> HintStudy:
    """Train a student that plays well for the wrong reason, and a control, to test saliency on.

    This follows Greydanus et al. (2018). Two small CNNs learn the teacher's best action, as in
    `distill`. One has that action drawn on its screen as a hint, and the other has a random one. A
    sound saliency method should show that only the first looks at the hint.

    Args:
        teacher: An agent with Discrete actions and no action masks, whose environment can render.
        rounds: The number of rounds of play and then fitting, for each student.
        frames: The number of steps played in each round. The first has four times as many.
        seed: Seeds the students' weights, their batches, all play and the random hints.
        progress: Called as `progress(stage, done, total)` while the work goes on.

    Returns:
        A `HintStudy` with the two agents. Each has an environment that draws its hints.

    Examples:
        >>> net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(84 * 84, 3))
        >>> teacher = rlxray.wrap(net, "q", make_env="rlxray/Catch-v0")
        >>> study = rlxray.hint_study(teacher, rounds=1, frames=4)
        >>> rlxray.rollout(study.hinted, frames=2).observations.shape
        (2, 4, 84, 84)
    """
    require_agent(teacher)
    if takes_action_mask(teacher.memory):
        raise InputError("The hint study needs a teacher without action masks.")

    with open_env(teacher.make_env) as env:
        actions = count_actions(env, "The hint study")

    def student(name: str, honest: bool) -> Agent:
        rng = np.random.default_rng(seed)

        def mark(screen: Array, best: int) -> Array:
            return with_hint(screen, best if honest else int(rng.integers(actions)), actions)

        def report(_: str, done: int, total: int) -> None:
            progress(f"Training {name}", done, total)

        network, _ = fit_student(teacher, "cnn", rounds, frames, seed, report, mark)
        make_env = partial(_hinted_screens, teacher, honest)
        agent = wrap(network.eval(), ("logits", "_"), make_env=make_env, play="greedy", name=name)
        shown = "the teacher's best action" if honest else "a random action"
        return replace(agent, notes=(f"The lit slot at the top left of its screen shows {shown}.",))

    return HintStudy(student("the hint student", True), student("the control student", False))


def with_hint(screen: Array, action: int, actions: int) -> Array:
    height, width = screen.shape[0] // SLOTS_ACROSS, screen.shape[1] // max(SLOTS_ACROSS, actions)
    marked = screen.copy()
    marked[:height, : actions * width] = 0
    marked[:height, action * width : (action + 1) * width] = 255
    return marked


def _hinted_screens(teacher: Agent, honest: bool) -> Env:
    return GreyScreens(_Hinted(open_env(teacher.make_env), teacher, honest), SIZE, STACK, repeat=1)


class _Hinted(gym.Wrapper[Any, Any, Any, Any]):
    """The teacher watches the game, and its choice is drawn on the screen."""

    def __init__(self, env: Env, teacher: Agent, honest: bool) -> None:
        super().__init__(env)
        self._teacher, self._honest = teacher, honest
        self._actions = gym.spaces.flatdim(env.action_space)

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        self._rng = np.random.default_rng([options.get("seed") or 0, 2])
        self._memory = self._teacher.fresh_memory(1)
        self._choose(observation)
        return observation, info

    def step(self, action: Any) -> Any:
        observation, reward, *rest = self.env.step(action)
        if self._honest:
            self._memory = next_memory(self._teacher, self._memory, self._said, [action], [reward])
        self._choose(observation)
        return observation, reward, *rest

    def render(self) -> Any:
        return with_hint(rendered(self.env), self._hint, self._actions)

    def _choose(self, observation: Any) -> None:
        if not self._honest:
            self._hint = int(self._rng.integers(self._actions))
            return
        with self._teacher.analysing():
            self._said = self._teacher(stack([observation]), self._memory)
        self._hint = int(self._said.actor.argmax())
