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
    """What `hide_region` returns: the same episodes as usual, with a region hidden, and a control.

    Each change is an `Estimate`: a mean `.value`, with a 95% interval from `.low` to `.high` that
    is paired by seed. Printing the result gives its verdict.

    Example:
        >>> net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(84 * 84, 3))
        >>> agent = rlxray.wrap(net, "q", make_env="rlxray/Catch-v0")
        >>> hidden = rlxray.hide_region(agent, (0, 10, 0, 20), episodes=3)
        >>> hidden.name, hidden.returns.shape, len(hidden.controls)
        ('the box 0,10,0,20', (3,), 3)
    """

    region: Box | str
    """What was hidden: (top, bottom, left, right) in pixels, or the name of a feature."""
    controls: tuple[Box | str, ...] = field(repr=False)
    """What was hidden in its place in each control episode."""
    clean: Evaluation = field(repr=False)
    """The scores with nothing hidden."""
    returns: Array = field(repr=False)
    """(episodes,): the returns with the region hidden."""
    control_returns: Array = field(repr=False)
    """(episodes,): the returns with the control hidden."""
    change: Estimate
    """The return with the region hidden, minus the clean return."""
    control_change: Estimate
    """The return with the control hidden, minus the clean return."""
    beyond_control: Estimate
    """The return with the region hidden, minus the return with the control hidden."""
    notes: tuple[str, ...] = ()
    """Cautions, such as a region that never changed in normal play."""

    @property
    def labels(self) -> Labels:
        """The names of the agent, its environment, its actions and its features."""
        return self.clean.labels

    @property
    def name(self) -> str:
        """The region in words: the feature's name, or the box with its edges."""
        if isinstance(self.region, str):
            return self.region
        return f"the box {','.join(map(str, self.region))}"

    @property
    def costs(self) -> bool:
        """Whether hiding the region lowers the return: the interval of `change` is below 0."""
        return self.change.high is not None and self.change.high < 0

    @property
    def matters(self) -> bool:
        """Whether hiding the region `costs` return, and clearly more than hiding the control."""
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
