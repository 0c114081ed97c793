"""`Audit`: the findings on an environment, with the numbers of its trivial policies."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from rlxray._internal.trees import Array
from rlxray._internal.wording import listed
from rlxray.diagnosis.audit.experiments import TOO_SLOW, Experiments
from rlxray.diagnosis.audit.policies import Policy
from rlxray.diagnosis.evidence import NoData
from rlxray.diagnosis.finding import Diagnosis, Finding, Outcome

CUT_SHORT = "cut short"


@dataclass(frozen=True)
class PolicyResult:
    """How one trivial policy fared."""

    name: str
    returns: Array
    """(episodes,): of its whole episodes or, if none ended, of those that were cut short."""
    lengths: Array
    """(episodes,): of the same episodes."""
    endings: Mapping[str, int]
    """How many episodes ended for each reason."""
    reward_terms: Mapping[str, float]
    """What each term of the reward pays in a step, on average."""


@dataclass(frozen=True)
class FeatureRange:
    """The values that one number of the observation took, beside the bounds of its space."""

    name: str
    least: float
    median: float
    greatest: float
    low: float
    high: float


class Audit(Diagnosis):
    """What `audit_env` returns: a `Diagnosis`, so a list of `Finding` with the gravest first.

    Examples:
        >>> audit = rlxray.audit_env("CartPole-v1", steps=2000)
        >>> audit.policies[0].name, audit.features[0].name
        ('random actions', 'cart position')
    """

    def __init__(
        self, findings: Iterable[Finding], checks: Iterable[Outcome], lab: Experiments, name: str
    ) -> None:
        super().__init__(findings, checks, name, object())
        self.steps = lab.steps_played
        """The number of steps that were played."""
        self.policies: list[PolicyResult] = []
        """The returns, lengths, endings and reward terms of each trivial policy."""
        self.features: list[FeatureRange] = []
        """The range of each number of the observation, or of each image."""
        self.notes: list[str] = []
        """Remarks on the reward's terms, on episodes cut short, and on features that stay fixed."""
        try:
            self.policies = [_result(lab, policy) for policy in lab.policies]
        except NoData:
            return
        columns, seen = lab.env.observations, lab.steps.after
        levels = np.nanquantile(np.where(np.isfinite(seen), seen, np.nan), [0, 0.5, 1], axis=0)
        numbers = np.column_stack([*levels, columns.low, columns.high]).tolist()
        self.features = [
            FeatureRange(n, *row) for n, row in zip(columns.names, numbers, strict=True)
        ]
        unfinished = [each.name for each in self.policies if CUT_SHORT in each.endings]
        self.notes = lab.terms.notes + [
            f"No episode ended within the budget with {listed(unfinished, joint=' or ')}, so the "
            "return and length there are of fragments."
        ] * bool(unfinished)
        if fixed := _set_only_at_reset(lab):
            self.notes.append(
                f"A reset changes {listed(fixed, 5)}, and no step did. That is right for a goal, "
                "and wrong for a sensor."
            )

    @property
    def doubt(self) -> str:
        """Why a lack of warnings would prove nothing, or "" if there was enough to judge by."""
        starved = [each.code for each in self.checks if each.text == TOO_SLOW]
        return f"too few steps were played to check for {listed(starved, 3)}" * bool(starved)


def _set_only_at_reset(lab: Experiments) -> list[str]:
    steps, columns = lab.steps, lab.env.observations
    fixed = (steps.before == steps.after).all(0) & (np.ptp(steps.before, axis=0) > 0)
    longer = len(steps.rewards) > 2 * len(lab.played)
    return [columns.names[k] for k in np.flatnonzero(fixed & ~columns.image & longer)]


def _result(lab: Experiments, policy: Policy) -> PolicyResult:
    trials = [trial for trial in lab.played if trial.order.policy == policy]
    trials, rows = [trial for trial in trials if trial.ending] or trials, lab.rows_of(policy)
    return PolicyResult(
        policy.name,
        np.array([trial.rewards.sum() for trial in trials]),
        np.array([len(trial) for trial in trials]),
        dict(Counter(trial.ending or CUT_SHORT for trial in trials).most_common()),
        {name: float(values[rows].mean()) for name, values in lab.terms.values.items()},
    )
