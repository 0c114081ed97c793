"""What changed inside the network, layer by layer."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from rlxray._internal.trees import Array
from rlxray.metrics.charts import Chart, Line
from rlxray.runs.run import Curve, Run, rows_of

NO_LAYERS = (
    "It needs a snapshot of the network. Record with rlxray, and give the Recorder your network."
)


class LayerHistory(NamedTuple):
    steps: Array
    size: int
    rms: Array
    quantiles: Array
    inactive: Array
    rank: Array
    function: str
    """Of an activation, such as "tanh". The run stores it in brackets after the layer's name."""


def layer_histories(run: Run) -> dict[str, dict[str, LayerHistory]]:
    """By kind (weight, bias, gradient, update, activation, input), then by layer."""
    table = run.layers
    found: dict[str, dict[str, LayerHistory]] = defaultdict(dict)
    if not len(table):
        return found
    columns = [table[name].to_numpy() for name in ("step", "size", "rms", "inactive", "rank")]
    quantiles, rows = rows_of(table["quantiles"]), defaultdict(list)
    for row, key in enumerate(
        zip(table["kind"].to_pylist(), table["layer"].to_pylist(), strict=True)
    ):
        rows[key].append(row)
    for (kind, layer), own in rows.items():
        steps, size, rms, inactive, rank = (column[own] for column in columns)
        function = layer.rpartition(" (")[2].removesuffix(")") if kind == "activation" else ""
        found[kind][layer] = LayerHistory(
            steps, int(size[-1]), rms, quantiles[own], inactive, rank, function
        )
    return found


def update_ratios(layers: dict[str, dict[str, LayerHistory]]) -> dict[str, Curve]:
    """How far each weight matrix moved between snapshots, over its size before."""
    ratios = {}
    for name, weight in layers["weight"].items():
        if update := layers["update"].get(name):
            size = weight.rms[(np.searchsorted(weight.steps, update.steps) - 1).clip(0)]
            ratios[name] = Curve(update.steps, update.rms / np.where(size > 0, size, np.nan))
    return ratios


def gradient_norm(layers: dict[str, dict[str, LayerHistory]]) -> Curve | None:
    """Of all weights together, before clipping."""
    gradients = list(layers["gradient"].values())
    if not gradients:
        return None
    steps, where = np.unique(np.concatenate([g.steps for g in gradients]), return_inverse=True)
    with np.errstate(over="ignore"):
        squares = np.concatenate([g.rms**2 * g.size for g in gradients])
    return Curve(steps, np.sqrt(np.bincount(where, squares)))


def network_charts(run: Run) -> list[Chart]:
    layers = layer_histories(run)

    def fans(kind: str, title: str, lead: str) -> Chart:
        lines = [
            Line(
                "median",
                h.steps,
                h.quantiles[:, 3],
                bands=[(h.quantiles[:, k], h.quantiles[:, 6 - k]) for k in range(3)],
                choice=name,
            )
            for name, h in layers[kind].items()
        ]
        return Chart(title, lead, lines, kind, id=kind, missing=NO_LAYERS)

    def each(
        chart: str, title: str, lead: str, unit: str, curves: dict[str, Curve], log: bool = False
    ) -> Chart:
        lines = [
            Line(name.removesuffix(".weight"), *curve)
            for name, curve in curves.items()
            if np.isfinite(curve.values).any()
        ]
        return Chart(
            title, lead, lines, unit, log=log, id=chart, missing=NO_LAYERS, palette="layers"
        )

    matrices = {
        n: Curve(h.steps, h.rms) for n, h in layers["gradient"].items() if n in layers["weight"]
    }
    activations = layers["activation"]
    layers["activation"] = activations | layers["input"]
    shading = "The shades hold half, 90% and all of them."
    return [
        each(
            "gradients",
            "Gradient size",
            "Before clipping. A layer far below the others is not learning.",
            "root mean square",
            matrices,
            True,
        ),
        each(
            "updates",
            "Update-to-weight ratio",
            "How far each layer moved between snapshots, for its size.",
            "ratio",
            update_ratios(layers),
            True,
        ),
        each(
            "inactive",
            "Dormant or saturated units",
            "Units that barely fire, or are stuck at a bound, on recent states.",
            "share of units",
            {n: Curve(h.steps, h.inactive) for n, h in activations.items()},
        ),
        each(
            "rank",
            "Feature rank",
            "How many directions hold 99% of a layer's output. A fall means lost capacity.",
            "srank",
            {n: Curve(h.steps, h.rank) for n, h in activations.items()},
        ),
        fans("weight", "Weights", f"They should spread slowly. {shading}"),
        fans("bias", "Biases", f"A drift far below zero can switch units off. {shading}"),
        fans("gradient", "Gradients", f"Before clipping. {shading}"),
        fans("activation", "Activations", f"On recent states. {shading}"),
    ]
