"""The result of `hide_region`. Nothing here needs torch."""

from dataclasses import dataclass, field

from rlxray._internal.notebook import Displayable
from rlxray._internal.statistics import Estimate
from rlxray._internal.trees import Array
from rlxray.agents.labels import Labels
from rlxray.envs.objects import Box
from rlxray.rollouts.evaluation import Evaluation


@dataclass(frozen=True)
class AblationResult(Displayable):
    """The same episodes played three ways. Each change has a 95% interval, paired by seed."""

    region: Box | str
    """Pixels of the observation, or the name of a feature."""
    controls: tuple[Box | str, ...] = field(repr=False)
    """What was hidden in its place in each control episode."""
    clean: Evaluation = field(repr=False)
    returns: Array = field(repr=False)
    control_returns: Array = field(repr=False)
    change: Estimate
    control_change: Estimate
    beyond_control: Estimate
    notes: tuple[str, ...] = ()

    @property
    def labels(self) -> Labels:
        return self.clean.labels

    @property
    def name(self) -> str:
        if isinstance(self.region, str):
            return self.region
        return f"the box {','.join(map(str, self.region))}"

    @property
    def costs(self) -> bool:
        return self.change.high is not None and self.change.high < 0

    @property
    def matters(self) -> bool:
        """Hiding it costs return, and more than the control does."""
        return self.costs and self.beyond_control.high is not None and self.beyond_control.high < 0

    def __str__(self) -> str:
        other = "another feature" if isinstance(self.region, str) else "as much elsewhere"
        if self.change.low is None:
            verdict = "An interval needs 3 episodes or more."
        elif self.costs:
            verdict = (
                "The agent needs it."
                if self.matters
                else "It costs return, but not clearly more than the control."
            )
        else:
            verdict = "These episodes do not show that the agent needs it."
        return (
            f"Hiding {self.name} changes the return of {self.clean.mean:.4g} by "
            f"{self.change:+.3g}; hiding {other}, "
            f"by {self.control_change:+.3g}. {verdict}"
        )
