"""Everything that `explain_agent` found. Nothing here needs torch."""

from dataclasses import dataclass

from rlxray._internal.notebook import Displayable
from rlxray.agents.labels import Labels
from rlxray.attribution.maps import AttentionMaps, SaliencyMaps
from rlxray.attribution.shapley_result import ShapleyValues
from rlxray.attribution.trust.verdicts import TrustPanel
from rlxray.diagnosis.finding import Diagnosis
from rlxray.explain.moments import Moment
from rlxray.robustness.ablation import AblationResult, FeatureNeeds
from rlxray.robustness.directions import UnstableDirections
from rlxray.robustness.failures import Failures
from rlxray.robustness.stress_report import StressTest
from rlxray.rollouts.rollout import Rollout


@dataclass(frozen=True)
class Stage:
    """One agent's view of the frames of a `LearningStudy`."""

    name: str
    """The agent's name."""
    maps: SaliencyMaps
    """Its saliency on those frames."""
    attention: AttentionMaps | None
    """Its attention on those frames, or None if it has none."""
    agreement: float | None
    """The share of frames on which its greedy action is the last agent's, if that is discrete."""


@dataclass(frozen=True)
class LearningStudy(Displayable):
    """What `learning_study` returns: the maps of several agents on the same frames.

    Examples:
        >>> agent = rlxray.wrap(torch.nn.Linear(4, 2), "q", make_env="CartPole-v1")
        >>> study = rlxray.learning_study([agent], rlxray.rollout(agent, frames=5, film=False))
        >>> study.stages[0].maps.actor.shape, study.stages[0].agreement
        ((5, 4), 1.0)
    """

    played: Rollout
    """The rollout whose frames every agent was shown."""
    stages: tuple[Stage, ...]
    """For each agent in the order given, its `.name`, `.maps`, `.attention` and `.agreement`."""


@dataclass(frozen=True)
class Explanation(Displayable):
    """What `explain_agent` returns: one rollout, and the result of every analysis of it.

    Examples:
        >>> net = torch.nn.Linear(4, 2, bias=False)  # It pushes the way that the pole falls.
        >>> net.weight.data = torch.tensor([[0.0, 0, 0, 0], [0, 0, 1, 1]])
        >>> agent = rlxray.wrap(net, "q", make_env="CartPole-v1")
        >>> found = rlxray.explain_agent(agent, frames=4, replay_episodes=0, trust=False)
        >>> len(found.played), found.weak.direction.shape, found.stress
        (4, (4,), None)
    """

    played: Rollout | None
    """The frames that were analysed, or None if logged observations were given."""
    maps: SaliencyMaps
    """Their saliency, with Jacobian and memory saliency where those apply."""
    moments: tuple[Moment, ...]
    """Frames that are worth a look: value drops, unusual rewards, sure choices and instability."""
    findings: Diagnosis
    """What the checks found: whether the agent was loaded right, and whether it uses a shortcut."""
    weak: UnstableDirections | None
    """The policy's unstable directions. If it is None, `not_applicable` says why."""
    stress: StressTest | None
    """The stress test, if it was asked for."""
    not_applicable: str | None
    """The reason why `weak` is None, if it is."""
    attention: AttentionMaps | None = None
    """The network's attention, if it has any."""
    trust: TrustPanel | None = None
    """The trust panel, unless it was turned off or does not apply."""
    hidden: tuple[AblationResult, ...] = ()
    """The result of hiding each region that the `shortcut` check suspected."""
    learning: LearningStudy | None = None
    """The same frames as the `earlier` agents see them, if any were given."""
    failures: Failures | None = None
    """When the agent fails, if whole episodes were played."""
    shapley: ShapleyValues | None = None
    """Which features push toward each action, unless the agent sees an image."""
    needs: FeatureNeeds | None = None
    """Which features it needs, if it has some and whole episodes were played."""
    deployment: StressTest | None = None
    """What delays, noise and gain cost, if whole episodes were played and `stress` is None."""

    @property
    def labels(self) -> Labels:
        """The names of the agent, its actions and its features, and the notes on it."""
        return (self.played or self.maps).labels
