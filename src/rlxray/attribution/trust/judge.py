"""From the panel's measures to a verdict on each map, and advice. Nothing here needs torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter

from rlxray._internal.statistics import Estimate, mean_with_interval
from rlxray._internal.trees import Array
from rlxray._internal.wording import listed
from rlxray.attribution.grids import Grid
from rlxray.attribution.trust.verdicts import YARDSTICKS, Randomisation, Verdict

CLEAR_LEAD, ALIKE = 1.1, 0.5
NEAR_BEST, FAR_FROM_BEST = 0.7, 0.4
"""Of the best map's lead over a random order."""
MUCH_IDLE, MOSTLY_IDLE = 0.4, 0.7
LEVELS = ("supported", "mixed", "unsupported")


@dataclass
class Judge:
    grids: Mapping[str, Grid]
    areas: Mapping[str, Array]
    """For each map and random order, (frames,): its faithfulness."""
    baselines: Mapping[str, str]
    titles: Mapping[str, str]
    randomisation: Randomisation | None

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        return {name: self._verdict(name) for name in self.grids}

    @cached_property
    def leads(self) -> dict[str, Estimate]:
        return {
            name: mean_with_interval(self.areas[name] - self.areas[self.baselines[name]])
            for name in self.grids
        }

    @cached_property
    def ranking(self) -> tuple[str, ...]:
        names = [n for n in self.grids if n not in YARDSTICKS and self.baselines[n] == "random"]
        return tuple(
            sorted(names, key=lambda n: (LEVELS.index(self.verdicts[n].level), -self._lead(n)))
        )

    @property
    def advice(self) -> str:
        best = self.ranking[0]
        if self.verdicts[best].level == "unsupported":
            return f"Rely on none of these maps. {self.verdicts[best].text} Hide a part instead."
        times = self.areas[best].mean() / max(self.areas["random"].mean(), 1e-9)
        how = f"{times:.2g} times as far as" if times < 99 else "far more than"
        bad = [
            f"“{self.titles[n]}”" for n in self.ranking if self.verdicts[n].level == "unsupported"
        ]
        return (
            f"Use “{self.titles[best]}”: replacing what it marks moves the policy {how} replacing "
            "at random."
            + " Read it with care, since its verdict is mixed."
            * (self.verdicts[best].level == "mixed")
            + f" Do not rely on {listed(bad, joint=' or ')}." * bool(bad)
        )

    def _verdict(self, name: str) -> Verdict:
        baseline, idle = self.baselines[name], self._idle_share(name, in_any_frame=True)
        rivals = [other for other in self.grids if self.baselines[other] == baseline]
        if not any(self._beats(other, baseline) for other in rivals):
            return Verdict(
                "mixed" if self.areas[baseline].any() else "unsupported",
                "No map beats a random order here, so these frames cannot rank what the output "
                "depends on.",
            )
        if not self._beats(name, baseline):
            return Verdict("unsupported", "It does not clearly beat a random order.")
        best = max(rivals, key=self._lead)
        share = self._lead(name) / self._lead(best)
        doubts = []
        if idle > MUCH_IDLE:
            doubts.append(f"{idle:.0%} of it lies on places where nothing ever changes")
        if share < NEAR_BEST:
            doubts.append(
                f"its lead over chance is only {share:.0%} of that of “{self.titles[best]}”"
            )
        if idle > MOSTLY_IDLE or share < FAR_FROM_BEST:
            return Verdict("unsupported", f"It misses what matters: {', and '.join(doubts)}.")
        if not doubts and (empty := self._idle_share(name, in_any_frame=False)) > MOSTLY_IDLE:
            doubts.append(f"it is diffuse: {empty:.0%} of it lies on empty background")
        alike = self.randomisation.correlations[name][-1] if self.randomisation else np.nan
        blind = [other for other in YARDSTICKS if other in rivals]
        if not (alike <= ALIKE or (blind and all(self._beats(name, other) for other in blind))):
            doubts.append(
                "it could not be compared with the map of an untrained network"
                if np.isnan(alike)
                else "an untrained network gives much the same map"
            )
        if doubts:
            return Verdict("mixed", f"It beats a random order, but {', and '.join(doubts)}.")
        return Verdict(
            "supported", "What it marks moves the output, and it is particular to this agent."
        )

    def _lead(self, name: str) -> float:
        return self.leads[name].value

    def _beats(self, name: str, other: str) -> bool:
        ours, theirs = self.areas[name], self.areas[other]
        clear = ours.mean() > CLEAR_LEAD * theirs.mean()
        return bool(clear) and (mean_with_interval(ours - theirs).low or 0) > 0

    def _idle_share(self, name: str, in_any_frame: bool) -> float:
        """Of the map's mass, on cells beside which nothing moves: in any frame, or in its own."""
        motion = self.grids["motion"]
        if motion.rows.pixels == 1:
            return 0.0
        moving = motion.values.any(0, keepdims=True) if in_any_frame else motion.values > 0
        values = self.grids[name].pooled(int(motion.rows.step)).values
        idle = (values * ~maximum_filter(moving, (1, 3, 3))).sum((1, 2))
        return float(np.mean(idle / values.sum((1, 2)).clip(1e-30)))
