"""Return against a disturbance's strength. All curves advance together, and stop once broken."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from rlxray.robustness.stress_report import StressTrial

BREAKS, BROKEN = 0.2, 0.5
"""The shares of the gain over random play that are lost at the breaking point, and at the end."""


class Condition(NamedTuple):
    name: str
    strength: float


class Gain(NamedTuple):
    clean: float
    random: float

    def lost(self, trial: StressTrial) -> float:
        """0 for an agent that has gained nothing."""
        gain = self.clean - self.random
        return (self.clean - trial.score.value) / gain if gain > 0 else 0.0

    def breaking_point(self, trials: Sequence[StressTrial], nominal: float) -> float | None:
        broken = [trial.strength for trial in trials if self.lost(trial) >= BREAKS]
        return min(broken, key=lambda strength: abs(strength - nominal), default=None)


def play_curves(
    ladders: Sequence[Sequence[Condition]],
    play: Callable[[Sequence[Condition]], Mapping[Condition, StressTrial]],
    gain: Gain,
    together: bool = False,
) -> dict[str, tuple[StressTrial, ...]]:
    """The trials under each name, by rising strength. Each ladder starts with its mildest.

    `together` plays every strength in one go, which is quicker where a larger batch costs no more.
    The result is the same.
    """
    ahead = play([each for ladder in ladders for each in ladder]) if together else None
    trials: dict[Condition, StressTrial] = {}
    while ladders:
        rung = [ladder[0] for ladder in ladders]
        trials |= {each: ahead[each] for each in rung} if ahead else play(rung)
        ladders = [rest for first, *rest in ladders if rest and gain.lost(trials[first]) < BROKEN]
    return {
        name: tuple(trials[each] for each in sorted(trials) if each.name == name)
        for name, _ in trials
    }
