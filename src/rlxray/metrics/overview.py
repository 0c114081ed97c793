"""`analyse`: every view of one run, as numbers."""

from dataclasses import dataclass

from rlxray.metrics.actions import action_charts
from rlxray.metrics.charts import Chart, Line
from rlxray.metrics.network import network_charts
from rlxray.metrics.rewards import reward_charts
from rlxray.metrics.states import StateMap, state_charts, state_map
from rlxray.runs.run import Curve, Run

_SIGNALS = {
    "entropy": ("Entropy", "nats", "How random the policy is. A fall to nothing ends exploration."),
    "std": ("Action noise", "standard deviation", "It should fall slowly as the policy learns."),
    "kl": ("KL of an update", "nats", "How far one update moves the policy. About 0.02 is usual."),
    "explained_variance": (
        "Explained variance",
        "share",
        "1 is a perfect critic, and 0 no better than a constant.",
    ),
    "value": ("Value", "return", "The size of the critic's estimates. It should level off."),
    "value_loss": ("Value loss", "loss", "It may rise as returns grow, but not by orders."),
    "policy_loss": ("Policy loss", "loss", "Its level says little; look for sudden jumps."),
    "loss": ("Loss", "loss", "In RL it need not fall, but it should not explode."),
    "clip_fraction": (
        "Clipped share",
        "share",
        "Above about 0.3, updates press hard against the clip.",
    ),
    "epsilon": ("Exploration rate", "ε", "The share of random actions."),
}


@dataclass(frozen=True)
class Overview:
    """What `analyse` returns: a run's charts, by subject. A chart without data has no points.

    Examples:
        >>> rows = [(100, 10), (200, 30), (300, 50)]
        >>> np.savetxt("log.csv", rows, delimiter=",", header="step,return", comments="")
        >>> overview = rlxray.analyse(rlxray.open_run("log.csv"))
        >>> overview.state_map, overview.trainer[-1].title
        (None, 'Any scalar')
    """

    reward: list[Chart]
    """Charts of the return and the rewards over training."""
    state_map: StateMap | None
    """A sample of the visited states, with `.points` of shape (states, 2) from PCA, or None."""
    states: list[Chart]
    """Charts that are drawn from `state_map`. The list is empty without it."""
    actions: list[Chart]
    """Charts of the actions taken, and of how the policy changes."""
    network: list[Chart]
    """Charts of the layers' weights, gradients and activations."""
    trainer: list[Chart]
    """Charts of what the trainer logged, such as entropy and losses. The last has every scalar."""


def analyse(run: Run) -> Overview:
    """Compute the charts of a run's report, as numbers that you can read or plot yourself.

    For a page, give the run itself, and not this result, to `write_report`.

    Args:
        run: The run, from `open_run`.

    Returns:
        An `Overview`, with a list of `Chart` for each subject.

    Examples:
        >>> rows = [(100, 10), (200, 30), (300, 50)]
        >>> np.savetxt("log.csv", rows, delimiter=",", header="step,return", comments="")
        >>> chart = rlxray.analyse(rlxray.open_run("log.csv")).reward[0]
        >>> chart.lines[0].y.tolist()
        [10.0, 30.0, 50.0]
    """
    current = run.current
    replaced = None
    if len(current.episodes) < len(run.episodes):
        gone = (
            run.episodes.select(["start", "step", "return"])
            .join(
                current.episodes.select(["start", "step"]), ["start", "step"], join_type="left anti"
            )
            .sort_by("step")
        )
        replaced = Curve(gone["step"].to_numpy(), gone["return"].to_numpy())
    found = state_map(current)
    return Overview(
        reward_charts(current, replaced),
        found,
        state_charts(found) if found else [],
        action_charts(current),
        network_charts(current),
        _trainer_charts(current),
    )


def _trainer_charts(run: Run) -> list[Chart]:
    charts = []
    for meaning, (title, unit, lead) in _SIGNALS.items():
        if curve := run.meaning(meaning):
            tag = run.meanings[meaning]
            source = f"From {'minus ' * (not curve.matches(run.curve(tag)))}{tag}."
            charts.append(
                Chart(title, f"{lead} {source}", [Line(title, *curve, "noisy")], unit, id=meaning)
            )
    lines = [Line(tag, *run.curve(tag), "noisy", choice=tag) for tag in sorted(run.tags)]
    missing = "No scalars were logged. Call recorder.log(loss=...), or give SB3 a tensorboard_log."
    return [
        *charts,
        Chart(
            "Any scalar",
            "Everything that was logged, under its own tag.",
            lines,
            "value",
            id="scalars",
            missing=missing,
        ),
    ]
