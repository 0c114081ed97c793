"""Whether logged observations look like those that the policy's normaliser was fitted on."""

import numpy as np

from rlxray._internal.trees import Array, Tree, named_leaves
from rlxray.agents.agent import Agent
from rlxray.agents.labels import Labels
from rlxray.diagnosis.check import CheckResult, Passed, check, problem
from rlxray.diagnosis.evidence import NoData

KINDS = ("shifted", "rescaled", "frozen", "glitching", "narrower")
FEWEST_ROWS, MOST_NAMED = 20, 4
SHIFTED, WIDER, NARROWER = 2.0, 3.0, 0.15
"""In standard deviations of the training."""
LONG_FREEZE, RARE = 0.25, 0.01
"""Shares of the rows."""
CONSTANT_IN_TRAINING = 0.0105
"""rsl_rl adds 0.01 to every deviation."""


@check("observation-drift")
def observation_drift(given: tuple[Agent, Tree, Labels]) -> CheckResult:
    """Whether features are shifted, rescaled or frozen, against the policy's normaliser."""
    agent, observations, labels = given
    found: dict[str, dict[str, str]] = {kind: {} for kind in KINDS}
    parts = {
        key: rows for key, rows in named_leaves(observations).items() if key in agent.normaliser
    }
    if not parts:
        raise NoData("The policy has no normaliser, so nothing tells what it saw in training.")
    for key, rows in parts.items():
        if len(rows) < FEWEST_ROWS:
            raise NoData(f"It needs {FEWEST_ROWS} observations.")
        trained, columns = agent.normaliser[key], rows.reshape(len(rows), -1).T
        for k, name in enumerate(labels.names_of(key, rows.shape[1:])):
            if drift := _drift(
                columns[k].astype(float), trained.mean.flat[k], trained.deviation.flat[k]
            ):
                found[drift[0]][name] = drift[1]
    said = [
        f"{kind.capitalize()}: "
        + "; ".join(f"`{name}` {how}" for name, how in list(features.items())[:MOST_NAMED])
        + f"; and {len(features) - MOST_NAMED} more" * (len(features) > MOST_NAMED)
        + "."
        for kind, features in found.items()
        if features
    ]
    if not said:
        return Passed("Every feature has about the mean and the spread that it had in training.")
    return problem(
        # Calm running is narrower than a training, with its falls and its noise.
        "info" if len(said) == bool(found["narrower"]) else "warning",
        f"These observations differ from those of the training. {' '.join(said)}",
        "Check the order, units, signs and offsets of those features, and that each sensor is "
        "live. A command that was held on purpose is frozen too.",
        evidence={kind: list(features) for kind, features in found.items()},
    )


def _drift(values: Array, mean: float, deviation: float) -> tuple[str, str] | None:
    """Its kind, and the end of a sentence."""
    spread, varied = values.std() / deviation, deviation > CONSTANT_IN_TRAINING
    if varied and not np.ptp(values):
        return "frozen", f"stays at {values[-1]:.3g}"
    edges = np.flatnonzero(np.diff(values, prepend=np.nan, append=np.nan))
    first, last = edges[np.diff(edges).argmax() :][:2]
    # A command is held for long too, but has few values in all.
    if (
        varied
        and last - first > LONG_FREEZE * len(values)
        and len(edges) > 0.5 * (len(values) - last + first) > FEWEST_ROWS / 4
    ):
        return "frozen", f"stays at {values[first]:.3g} from observation {first + 1:,} to {last:,}"
    by_distance = np.argsort(-np.abs(values - np.median(values)))
    if spread > WIDER > 2 * values[by_distance[int(RARE * len(values)) + 1 :]].std() / deviation:
        return "glitching", f"is {values[by_distance[0]]:.5g} in observation {by_distance[0] + 1:,}"
    if spread > WIDER:
        degrees = ", as if it were in degrees" * bool(0.6 < spread / np.degrees(1) < 1.4)
        return "rescaled", f"varies {spread:.3g} times as much{degrees}"
    if abs(values.mean() - mean) > SHIFTED * deviation:
        flipped = ", as if its sign were flipped" * bool(abs(values.mean() + mean) < deviation)
        return (
            "shifted",
            f"is about {values.mean():.3g}, against {mean:.3g} ± {deviation:.2g}{flipped}",
        )
    if varied and spread < NARROWER:
        return "narrower", f"varies only {spread:.2g} times as much, as if it were rescaled"
    return None
