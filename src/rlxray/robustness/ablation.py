"""The results of `hide_region` and `ablate_features`. Nothing here needs torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rlxray._internal.notebook import Displayable
from rlxray._internal.statistics import Estimate
from rlxray._internal.trees import Array
from rlxray._internal.wording import listed
from rlxray.agents.labels import Labels
from rlxray.envs.objects import Box
from rlxray.rollouts.evaluation import Evaluation

NOT_SOUGHT = "To find which features can go together, run `rlxray evaluate --ablate`."
Region = Box | str | tuple[Box | str, ...]


@dataclass(frozen=True)
class AblationResult(Displayable):
    """What `hide_region` returns: the same episodes as usual, with a region hidden, and a control.

    Each change is an `Estimate`: a mean `.value`, with a 95% interval from `.low` to `.high` that
    is paired by seed. Printing the result gives its verdict.

    Examples:
        >>> net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(84 * 84, 3))
        >>> agent = rlxray.wrap(net, "q", make_env="rlxray/Catch-v0")
        >>> hidden = rlxray.hide_region(agent, (0, 10, 0, 20), episodes=3)
        >>> hidden.name, hidden.returns.shape, len(hidden.controls)
        ('the box 0,10,0,20', (3,), 3)
    """

    region: Region
    """What was hidden: (top, bottom, left, right) in pixels, a feature's name, or several."""
    controls: tuple[Region, ...] = field(repr=False)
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
        return " and ".join(
            each if isinstance(each, str) else f"the box {','.join(map(str, each))}"
            for each in self.regions
        )

    @property
    def regions(self) -> list[Any]:
        """Each box or feature that was hidden."""
        alone = isinstance(self.region, str) or isinstance(self.region[0], int)
        return [self.region] if alone else list(self.region)

    @property
    def control_name(self) -> str:
        """What the controls hid, in words."""
        if isinstance(self.region, str):
            return "another feature"
        return "as many other features" if isinstance(self.region[0], str) else "as much elsewhere"

    @property
    def costs(self) -> bool:
        """Whether hiding the region lowers the return: the interval of `change` is below 0."""
        return self.change.high is not None and self.change.high < 0

    @property
    def matters(self) -> bool:
        """Whether hiding the region `costs` return, and clearly more than hiding the control."""
        return self.costs and self.beyond_control.high is not None and self.beyond_control.high < 0

    def __str__(self) -> str:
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
            f"{self.change:+.3g}; hiding {self.control_name}, "
            f"by {self.control_change:+.3g}. {verdict}"
        )


@dataclass(frozen=True)
class FeatureNeeds(Displayable):
    """What `ablate_features` returns. `str` says what the agent needs, and what can go.

    Examples:
        >>> net = torch.nn.Linear(4, 2, bias=False)  # It pushes the way that the pole falls.
        >>> net.weight.data = torch.tensor([[0.0, 0, 0, 0], [0, 0, 1, 1]])
        >>> agent = rlxray.wrap(net, "q", make_env="CartPole-v1")
        >>> rlxray.ablate_features(agent, episodes=3, max_steps=50).changes["cart position"].value
        0.0
    """

    changes: Mapping[str, Estimate]
    """For each feature or group, the change in return when it is hidden. The worst comes first."""
    droppable: list[str]
    """Names that can all be hidden together, since the interval rules out a real loss."""
    together: Estimate | None
    """The change in return with all of `droppable` hidden, or None if it is empty."""
    only_alone: Mapping[str, Estimate]
    """Those that can go alone but not with `droppable`, and the change when they were added."""
    real_loss: float
    """The least loss of return that counts: 5% of the agent's gain over random play."""
    episodes: int
    """The number of episodes with each single feature hidden."""
    clean: Evaluation = field(repr=False)
    """The scores with nothing hidden."""
    notes: tuple[str, ...] = ()
    """Cautions, such as episodes that were cut short."""

    @property
    def labels(self) -> Labels:
        """The names of the agent, its environment, its actions and its features."""
        return self.clean.labels

    @property
    def needed(self) -> list[str]:
        """Those whose hiding clearly costs return, and by a real amount, with the worst first."""
        return [
            name
            for name, change in self.changes.items()
            if (change.high or 0) < 0 and change.value < -self.real_loss
        ]

    def __str__(self) -> str:
        costs = [
            f"`{name}` ({change.value:+.4g}{', uncertain' * (name not in self.needed)})"
            for name, change in self.changes.items()
            if self.needed and change.value <= self.changes[self.needed[-1]].value
        ]
        scores = f"It scores {self.clean.mean:.4g} in {len(self.clean.returns)} episodes"
        said = [
            f"{scores}, and that falls most without {listed(costs, 5)}."
            if costs
            else f"{scores}, and no one feature is clearly needed for that."
        ]
        if self.together:
            names = listed([f"`{name}`" for name in self.droppable], 6)
            same = not (self.together.low or self.together.high)
            effect = "nothing" if same else f"the return by {self.together:+.3g}"
            said.append(f"It can do without {names}, which changes {effect}.")
        elif NOT_SOUGHT in self.notes:
            said.append(NOT_SOUGHT)
        else:
            said.append("These episodes do not show that any feature can go.")
        for name, change in sorted(self.only_alone.items(), key=lambda pair: pair[1].value)[:1]:
            said.append(f"`{name}` can go alone, but with it hidden too that is {change:+.3g}.")
        return " ".join(said)
