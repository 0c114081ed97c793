"""The result of `stress_test`. Nothing here needs torch."""

from dataclasses import dataclass, field
from typing import Literal

from rlxray._internal.notebook import Displayable
from rlxray._internal.statistics import Estimate
from rlxray._internal.trees import Array
from rlxray.agents.labels import Labels
from rlxray.robustness.jitter import Jitter

DisturbanceKind = Literal["clean", "push", "attack", "shift", "deployment"]


@dataclass(frozen=True)
class StressTrial:
    """Episodes under one disturbance at one strength. Every trial has the same seeds."""

    strength: float
    """How strong the disturbance was, in its `unit`."""
    returns: Array
    """(episodes,): each episode's return."""
    score: Estimate
    """The mean return, with its 95% interval."""
    size: float | None = None
    """The root mean square of the change to the observation, in the unit of a budget."""
    success_rate: float | None = None
    """The share of steps at which that changed the greedy action."""


@dataclass(frozen=True)
class Disturbance:
    """One disturbance of a `StressTest`, and what it did to the agent."""

    name: str
    """Its name, such as "pgd" or "blur"."""
    kind: DisturbanceKind
    """Which sort it is. A push moves the observation along one fixed direction."""
    unit: str = ""
    """What its strengths measure."""
    not_applicable: str | None = None
    """The reason why it does not suit this agent, if it does not."""
    strength: float | None = None
    """The strength for the next three figures. Infinite if it seeks the smallest flip."""
    quotient: Estimate | None = None
    """Λ of the disturbed states, against independent clean ones."""
    success_rate: float | None = None
    """The share of those states in which it changed the greedy action."""
    size: float | None = None
    """The root mean square of the change that it made, in the unit of a budget."""
    trials: tuple[StressTrial, ...] = field(default=(), repr=False)
    """The episodes that were played under it, with one trial for each strength until it broke."""
    title: str = ""
    """Its name in reports."""
    breaking_point: float | None = None
    """The mildest strength that costs a fifth of the gain over random play, if any does."""


@dataclass(frozen=True)
class StressTest(Displayable):
    """What `stress_test` returns. Index it by name for one `Disturbance`, as in `stress["pgd"]`.

    Examples:
        >>> net = torch.nn.Linear(4, 2, bias=False)  # It pushes the way that the pole falls.
        >>> net.weight.data = torch.tensor([[0.0, 0, 0, 0], [0, 0, 1, 1]])
        >>> agent = rlxray.wrap(net, "q", make_env="CartPole-v1")
        >>> stress = rlxray.stress_test(agent, episodes=1, max_steps=2)
        >>> stress["clean"].trials[0].returns.tolist(), stress["blur"].not_applicable
        ([2.0], 'It changes pictures, and this observation holds none.')
    """

    disturbances: tuple[Disturbance, ...]
    """First "clean", "direction" and "random"; then attacks, shifts, delays, noise and gain."""
    verdict: str
    """Whether the direction costs more return than a random one, in a sentence."""
    states: int
    """The number of states that were disturbed to measure each Λ."""
    episodes: int
    """The number of episodes in each trial."""
    max_steps: int
    """The number of steps after which an episode was cut short."""
    cut: bool
    """Whether any episode was stopped at `max_steps`."""
    notes: tuple[str, ...]
    """Cautions about the direction, and what budgets are shares of."""
    labels: Labels = field(repr=False)
    """The names of the agent, its environment, its actions and its features."""
    random_return: float = float("nan")
    """What random play scores in as many steps."""
    jitter: Jitter | None = None
    """The spectrum of continuous actions in normal play."""
    summary: str = ""
    """What breaks the agent and what it tolerates, in sentences."""

    def __str__(self) -> str:
        return self.summary

    def __getitem__(self, name: str) -> Disturbance:
        return {found.name: found for found in self.disturbances}[name]
