"""Everything that `explain_agent` found. Nothing here needs torch."""

from dataclasses import dataclass

from rlxray.agents.results import Rollout
from rlxray.diagnosis.finding import Diagnosis
from rlxray.explain.moments import Moment
from rlxray.notebook import Displayable
from rlxray.saliency.maps import SaliencyMaps
from rlxray.stability.directions import UnstableDirections
from rlxray.stability.results import StressTest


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
