"""How the policy changes, measured on a fixed set of probe states."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
from scipy.special import entr, rel_entr, softmax

from rlxray._internal.trees import Array
from rlxray.agents.decisions import split_choices
from rlxray.metrics.charts import Chart, Line
from rlxray.runs.run import Run, rows_of

NO_PROBES = "It needs two snapshots of the network. Record with rlxray, and train a little longer."


@dataclass(frozen=True)
class PolicyHistory:
    """Means over the probes. Measures of change are between a snapshot and the one before."""

    steps: Array
    kind: str
    convergence: Array
    confidence: Array | None = None
    """1 − H / ln K; for a Gaussian policy, its entropy H."""
    divergence: Array | None = None
    """Jensen–Shannon; for a Gaussian policy, the symmetric KL."""
    churn: Array | None = None
    gap: Array | None = None


def policy_history(run: Run) -> PolicyHistory | None:
    probes = run.probes
    if not len(probes):
        return None
    # An earlier start may have had another network.
    columns = probes["kind"], probes["sizes"], pc.list_value_length(probes["actor"])
    forms = list(zip(*(column.to_pylist() for column in columns), strict=True))
    probes = probes.filter([form == forms[-1] for form in forms])
    # The final snapshot can lie one step after the one before, which would look like convergence.
    if len(gaps := np.diff(probes["step"].to_numpy())) > 1 and gaps[-1] == 1 < gaps[-2]:
        probes = probes.filter(np.arange(len(probes)) != len(probes) - 2)
    steps, (kind, sizes, _) = probes["step"].to_numpy(), forms[-1]
    actor = rows_of(probes["actor"]).astype(float).reshape(len(steps), -1, sum(sizes))
    with np.errstate(all="ignore"):
        allowed = np.where(np.isfinite(actor), actor, 0)
        convergence = np.linalg.norm(np.diff(allowed, axis=0), axis=2).mean(1)
        if kind != "mean":
            return PolicyHistory(steps, kind, convergence, *_discrete(split_choices(actor, sizes)))
        if probes["log_std"].null_count:
            return PolicyHistory(steps, kind, convergence)
        log_std = rows_of(probes["log_std"]).reshape(actor.shape)
        entropy = (log_std + np.log(2 * np.pi * np.e) / 2).sum(2).mean(1)
        variance, shift = np.exp(2.0 * log_std), np.diff(actor, axis=0) ** 2
        both_ways = (variance[1:] + shift) / variance[:-1] + (variance[:-1] + shift) / variance[1:]
        return PolicyHistory(steps, kind, convergence, entropy, (both_ways / 2 - 1).sum(2).mean(1))


def _discrete(choices: list[Array]) -> list[Array]:
    """Confidence, divergence, churn and gap, averaged over the parts of a MultiDiscrete action."""
    measures = []
    for scores in choices:
        policy = softmax(scores, axis=2)
        middle = (policy[1:] + policy[:-1]) / 2
        ranked = np.sort(scores, axis=2)
        measures.append(
            [
                1 - entr(policy).sum(2) / np.log(max(2, scores.shape[2])),
                (rel_entr(policy[1:], middle) + rel_entr(policy[:-1], middle)).sum(2) / 2,
                np.diff(scores.argmax(2), axis=0) != 0,
                ranked[..., -1] - ranked[..., -min(2, scores.shape[2])],
            ]
        )
    return [np.mean(parts, axis=(0, 2)) for parts in zip(*measures, strict=True)]


def action_charts(run: Run) -> list[Chart]:
    history = policy_history(run)
    continuous = history.kind == "mean" if history else run.env.continuous
    output = (
        {"q": "Q-values", "logits": "logits", "mean": "mean action"}[history.kind]
        if history
        else "outputs"
    )

    def chart(field: str, title: str, lead: str, unit: str, log: bool = False) -> Chart:
        values = getattr(history, field, None)
        if history is None or values is None:
            missing = "This policy is deterministic." if history else NO_PROBES
            return Chart(title, lead, [], id=field, missing=missing)
        line = Line(title, history.steps[len(history.steps) - len(values) :], values)
        return Chart(title, lead, [line], unit, log=log, id=field, missing=NO_PROBES)

    charts = [
        chart(
            "confidence",
            "Entropy",
            "How widely the policy explores. It should fall slowly.",
            "nats",
        )
        if continuous
        else chart(
            "confidence",
            "Confidence",
            "0 is a uniform choice and 1 a certain one. Certainty "
            "before success means no exploration.",
            "1 − H / ln K",
        ),
        chart(
            "convergence",
            "Convergence",
            f"How far the {output} moved since the last snapshot. It should settle.",
            "mean distance",
            True,
        ),
        chart(
            "divergence",
            "Divergence",
            "How much the policy changed since the last snapshot. "
            "Spikes often precede a dip in return.",
            "symmetric KL" if continuous else "Jensen–Shannon",
            True,
        ),
    ]
    if not continuous:
        charts += [
            chart(
                "churn",
                "Churn",
                "The share of probe states whose best action changed since the last snapshot.",
                "share",
            ),
            chart(
                "gap",
                "Action gap",
                "The best action's lead over the second. A small one lets noise decide.",
                output,
            ),
        ]
    names = run.env.actions
    shares = [
        Line(name, *run.curve(f"actions/{a}"), "share")
        for a, name in enumerate(names)
        if f"actions/{a}" in run.tags
    ]
    if shares:
        charts.append(
            Chart(
                "Action shares",
                "What the agent did in training, exploration included.",
                shares,
                "share of steps",
                id="shares",
            )
        )
    if "steps/actions_at_bounds" in run.tags:
        line = Line("At a bound", *run.curve("steps/actions_at_bounds"))
        charts.append(
            Chart(
                "Actions at their bounds",
                "Near 1, the agent only slams between extremes.",
                [line],
                "share",
                id="bounds",
            )
        )
    return charts
