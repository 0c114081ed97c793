"""Everything that `explain_agent` found. Nothing here needs torch."""

from dataclasses import dataclass

from rlxray._internal.notebook import Displayable
from rlxray.attribution.maps import AttentionMaps, SaliencyMaps
from rlxray.attribution.trust.verdicts import TrustPanel
from rlxray.diagnosis.finding import Diagnosis
from rlxray.explain.moments import Moment
from rlxray.robustness.ablation import AblationResult
from rlxray.robustness.directions import UnstableDirections
from rlxray.robustness.stress_report import StressTest
from rlxray.rollouts.rollout import Rollout


@dataclass(frozen=True)
class Stage:
    name: str
    maps: SaliencyMaps
    attention: AttentionMaps | None
    agreement: float | None
    """The share of frames on which its greedy action is the last agent's, if that is discrete."""


@dataclass(frozen=True)
class LearningStudy(Displayable):
    played: Rollout
    stages: tuple[Stage, ...]


@dataclass(frozen=True)
class Explanation(Displayable):
    played: Rollout
    maps: SaliencyMaps
    moments: tuple[Moment, ...]
    findings: Diagnosis
    weak: UnstableDirections | None
    stress: StressTest | None
    not_applicable: str | None
    """Why there are no unstable directions, if so."""
    attention: AttentionMaps | None = None
    trust: TrustPanel | None = None
    hidden: tuple[AblationResult, ...] = ()
    """The regions that the `shortcut` check hid."""
    learning: LearningStudy | None = None
