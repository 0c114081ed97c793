"""The result of `find_failures`. Nothing here needs torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rlxray._internal.notebook import Displayable
from rlxray._internal.statistics import Estimate, share_with_interval
from rlxray._internal.trees import Array
from rlxray._internal.wording import listed
from rlxray.agents.labels import Labels
from rlxray.envs.step_info import TERMINATED, TIME_LIMIT
from rlxray.rollouts.evaluation import Evaluation

NO_RULE = "No rule on the first observation predicts which episodes fail."


@dataclass(frozen=True)
class PlayedEpisode:
    """One whole episode, as the `failed` function of `find_failures` gets it."""

    seed: int
    """What the environment was reset with."""
    score: float
    """The undiscounted return."""
    length: int
    """The number of steps."""
    ending: str
    """Why it ended: "time limit", "terminated", "success", or a reason that `info` gave."""
    last_reward: float
    """The reward of the last step."""
    first_observation: Any = field(repr=False)
    """The observation after the reset."""
    last_observation: Any = field(repr=False)
    """The observation after the last step."""
    info: Mapping[str, Any] = field(repr=False)
    """The numbers, flags and text in the last step's `info`."""
    actions: Array = field(repr=False)
    """(length, *action shape): what the environment was given."""


@dataclass(frozen=True)
class EpisodeFilm:
    """Screens from one episode, evenly spread over it."""

    title: str
    episode: PlayedEpisode
    steps: Array = field(repr=False)
    screens: Sequence[bytes] = field(default=(), repr=False)
    """Empty if it was not filmed."""


@dataclass(frozen=True)
class Failures(Displayable):
    """What `find_failures` returns. `str` says how often the agent fails, how and when.

    Examples:
        >>> agent = rlxray.wrap(torch.nn.Linear(4, 2), "q", make_env="CartPole-v1")
        >>> found = rlxray.find_failures(agent, 4, failed=lambda e: e.seed == 2, film=False)
        >>> found.seeds, found.rate.value, found.rule
        ([2], 0.25, None)
    """

    seeds: list[int]
    """The seeds of the failed episodes. `rollout(agent, seed=...)` plays one again."""
    criterion: str
    """What counted as a failure, in words."""
    endings: Mapping[str, int]
    """How many of the failed episodes ended in each way, with the commonest first."""
    other_endings: Mapping[str, int]
    """The same for the episodes that did not fail."""
    last_state: str
    """What is unusual in the last observation of the worst episode, or "" if nothing is."""
    rule: str | None
    """A condition on the first observation that predicts failure, if fresh seeds confirmed one."""
    features: list[str]
    """The names of the features in `rule`."""
    rule_rates: tuple[float, float] | None
    """On the fresh seeds: the share of episodes that failed where `rule` holds, and elsewhere."""
    scores: Evaluation = field(repr=False)
    """The returns and lengths of all episodes, in the order of their seeds."""
    failed: Array = field(repr=False)
    """(episodes,): true for each episode of `scores` that failed."""
    films: tuple[EpisodeFilm, ...] = field(default=(), repr=False)
    """The worst episodes, and then a typical one."""
    rule_episodes: tuple[int, int] = (0, 0)
    """The numbers of fresh episodes behind each of `rule_rates`."""
    starts: Mapping[str, Array] = field(default_factory=dict, repr=False)
    """For each of `features`, (episodes,): its value in the first observation."""
    notes: tuple[str, ...] = ()
    """Why there is no rule or no film."""

    @property
    def labels(self) -> Labels:
        """The names of the agent, its environment, its actions and its features."""
        return self.scores.labels

    @property
    def rate(self) -> Estimate:
        """The share of episodes that failed, with its 95% interval."""
        return share_with_interval(len(self.seeds), len(self.failed))

    def __str__(self) -> str:
        count, rate = len(self.failed), self.rate
        if not self.seeds:
            return (
                f"None of {count:,} episodes failed, so at most {rate.high:.1%} do. A failure "
                f"would be {self.criterion}."
            )
        said = [
            f"It fails in {len(self.seeds):,} of {count:,} episodes, or {rate:.1%}, where a "
            f"failure is {self.criterion}."
        ]
        if len({*self.endings, *self.other_endings}) > 1:
            said.append(f"Of those, {_in_words(self.endings)}.")
            said += [f"Of the others, {_in_words(self.other_endings)}."] * bool(self.other_endings)
        if self.rule and self.rule_rates:
            (often, seldom), (inside, outside) = self.rule_rates, self.rule_episodes
            said.append(
                f"It fails more often when {self.rule} at the start. On new seeds, {often:.0%} of "
                f"{inside:,} such episodes failed, and {seldom:.0%} of the other {outside:,}."
            )
        elif NO_RULE in self.notes:
            said.append(NO_RULE)
        worst = min(zip(self.scores.returns[self.failed], self.seeds, strict=True))
        ends_with = f", and ends with {self.last_state}" * bool(self.last_state)
        return " ".join([*said, f"The worst, seed {worst[1]}, scores {worst[0]:.4g}{ends_with}."])


def _in_words(endings: Mapping[str, int]) -> str:
    ways = {TIME_LIMIT: "ran to the time limit", TERMINATED: "terminated"}
    return listed([f"{n:,} {ways.get(way, f'ended in `{way}`')}" for way, n in endings.items()], 4)
