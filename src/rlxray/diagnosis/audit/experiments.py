"""`Experiments`: what a check of an environment is given. It plays within a budget."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rlxray._internal.progress import Progress
from rlxray._internal.trees import Array
from rlxray.diagnosis.audit.player import EnvFacts, Player
from rlxray.diagnosis.audit.policies import HELD, RANDOM, Policy, constant_policies
from rlxray.diagnosis.audit.sandbox import Lost, Sandbox
from rlxray.diagnosis.audit.trial import Breakdown, Order, Trial
from rlxray.diagnosis.env_faults import Episodes
from rlxray.diagnosis.evidence import NoData
from rlxray.envs.reward_terms import RewardTerms, terms_of_steps

LONGEST_EPISODE, MOST_EPISODES, MOST_BREAKDOWNS = 2000, 300, 3
SURVEY_SHARES = 0.2, 0.1, 0.15
"""Of the budget: for random actions, for held ones, and for all constant ones together."""
FEWEST_STEPS = 30
SLOW_CALL = 6
"""Making the environment, or Gymnasium's checker, may take this many times a step's timeout."""
BROKEN = "The environment broke down before this could be tested."
TOO_SLOW = "Too few steps fitted in the budget. Raise --seconds or --steps."


class Budget(NamedTuple):
    steps: int
    seconds: float
    timeout: float
    """The seconds after which one step counts as hanging."""


@dataclass
class Allowance:
    """A share of the budget."""

    steps: int
    deadline: float

    def __bool__(self) -> bool:
        return self.steps > 0 and time.monotonic() < self.deadline


@dataclass(frozen=True)
class Steps:
    """The steps of several trials, end to end."""

    before: Array
    actions: Array
    rewards: Array
    after: Array
    trial: Array
    """The number of each step's trial."""
    endings: Array
    """Why the episode ended at each step, or ""."""

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> "Steps":
        parts = [
            (
                each.observations[: len(each)],
                each.actions[: len(each)],
                each.rewards,
                each.observations[1 : len(each) + 1],
                np.full(len(each), number),
                np.array([""] * (len(each) - 1) + [each.ending], object),
            )
            for number, each in enumerate(trials)
        ]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Experiments:
    def __init__(
        self, sandbox: Sandbox, budget: Budget, seed: int, named: Sequence[str], progress: Progress
    ) -> None:
        self._sandbox, self._named, self._progress = sandbox, named, progress
        self.budget, self.seed = budget, seed
        self.trials: list[Trial] = []
        """Every episode that was played, for whatever check."""
        self.breakdowns: list[tuple[Breakdown, Trial | None]] = []
        self.steps_played = self._copies = 0
        self._lost = False
        self.made: EnvFacts | None = None
        self.survey: list[Trial] = []
        """The episodes of the trivial policies."""

    def play_trivial_policies(self) -> None:
        made = self._call(Player.make, when="While it was being made")
        if isinstance(made, Breakdown):
            self.breakdowns.append((made, None))
        if not isinstance(made, EnvFacts):
            return
        self.made, constants = made, constant_policies(made.actions)
        shares = [*SURVEY_SHARES[:2], *[SURVEY_SHARES[2] / len(constants)] * len(constants)]
        for policy, share in zip([RANDOM, HELD, *constants], shares, strict=True):
            allowance, broken = self.allowance(share), 0
            longest = min(LONGEST_EPISODE, max(allowance.steps, made.time_limit or 0))
            for seed in range(self.seed, self.seed + MOST_EPISODES):
                if not allowance or broken == MOST_BREAKDOWNS:
                    break
                self.survey.append(self.play(allowance, policy, seed, longest))
                broken += self.survey[-1].breakdown is not None

    @property
    def env(self) -> EnvFacts:
        if self.made is None:
            raise NoData(BROKEN)
        return self.made

    def allowance(self, share: float) -> Allowance:
        steps = min(max(1, int(share * self.budget.steps)), self.budget.steps - self.steps_played)
        return Allowance(steps, time.monotonic() + share * self.budget.seconds)

    def play(
        self, allowance: Allowance, policy: Policy, seed: int, steps: int, **how: Any
    ) -> Trial:
        """An episode that has begun may pass the allowance's steps, but not the whole budget's."""
        steps = min(steps, self.budget.steps - self.steps_played)
        order = Order(policy, seed, steps, allowance.deadline - time.monotonic(), **how)
        when = f"With seed {seed} and {policy.name}"
        if (trial := self._call(Player.play, order, when=when, slow=False)) is None:
            raise NoData(BROKEN)
        self.trials.append(trial)
        if trial.breakdown:
            self.breakdowns.append((trial.breakdown, trial))
            self._lost = trial.breakdown.kind == "hangs"
        allowance.steps -= len(trial)
        self.steps_played += len(trial)
        self._progress("Playing", self.steps_played, self.budget.steps)
        return trial

    def fresh_copy(self) -> int:
        """The number of a copy that has never been reset."""
        made = self._call(Player.make, when="While a second copy was being made")
        if not isinstance(made, EnvFacts):
            why = (
                f"Making one more {made.text}" if made else "The function gives the same each time"
            )
            raise NoData(
                BROKEN if self._lost else f"It needs fresh copies of the environment. {why}."
            )
        self._copies += 1
        return self._copies

    def freeze_normalisers(self) -> None:
        """For the rest of the audit. Their moving statistics are a state that nobody hid."""
        self._call(Player.freeze_normalisers, when="While its normalisers were being frozen")

    def gymnasium_checker(self) -> tuple[str | None, list[str]]:
        said = self._call(Player.run_gymnasium_checker, when="Under Gymnasium's checker")
        if said is None:
            raise NoData(BROKEN)
        return said

    @property
    def played(self) -> list[Trial]:
        """The survey's episodes that took a step, if they hold enough steps to judge by."""
        if sum(map(len, self.survey)) < FEWEST_STEPS:
            raise NoData(BROKEN if self.breakdowns else TOO_SLOW)
        return [trial for trial in self.survey if len(trial)]

    @cached_property
    def steps(self) -> Steps:
        return Steps.of(self.played)

    def rows_of(self, *policies: Policy) -> Array:
        """Which of `steps` these policies took."""
        return np.array([trial.order.policy in policies for trial in self.played])[self.steps.trial]

    @property
    def policies(self) -> list[Policy]:
        return list(dict.fromkeys(trial.order.policy for trial in self.played))

    def episodes(self, *policies: Policy) -> Episodes:
        """The whole episodes of these policies, or of all."""
        whole = [
            t for t in self.played if t.ending and (not policies or t.order.policy in policies)
        ]
        return Episodes(
            np.array([len(trial) for trial in whole]),
            np.array([trial.rewards.sum() for trial in whole]),
            np.array([trial.rewards[-1] for trial in whole]),
            np.array([trial.ending for trial in whole], object),
            np.array([trial.success for trial in whole], float),
        )

    @cached_property
    def terms(self) -> RewardTerms:
        """A row for each of `steps`."""
        return self.terms_of(self.played)

    def terms_of(self, trials: Sequence[Trial]) -> RewardTerms:
        steps, entries = Steps.of(trials), [each for trial in trials for each in trial.entries]
        return terms_of_steps(entries, steps.rewards, steps.endings, self._named)

    def _call[T](
        self, method: Callable[..., T], *arguments: Any, when: str, slow: bool = True
    ) -> T | None:
        if self._lost:
            return None
        patience = self.budget.timeout * (SLOW_CALL if slow else 1)
        try:
            return self._sandbox.call(method, *arguments, patience=patience)
        except Lost as lost:
            self._lost = True
            self.breakdowns.append((lost.breakdown._replace(when=when), None))
            return None
