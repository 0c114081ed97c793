"""The unstable direction: its picture, its frequencies, its spectrum and its drift."""

from collections.abc import Iterator, Sequence
from typing import NotRequired, TypedDict

import numpy as np

from rlxray._internal.image_layout import ImageLayout, image_layout
from rlxray._internal.trees import Array, named_leaves, split
from rlxray.agents.labels import Labels
from rlxray.explain.explanation import Explanation
from rlxray.report.clips import same_frames
from rlxray.report.contents import Results
from rlxray.report.section import Section, numbered_id
from rlxray.robustness.directions import Frequencies, UnstableDirections
from rlxray.rollouts.rollout import Rollout

ORDER = 24
MOST_PLANES, MOST_BARS = 4, 16
LEAD = "The small change of the observation that moves the policy most, over these states."


class ImagePartData(TypedDict):
    name: str
    share: float
    planes: Array
    channels: Array | None
    energy: Array
    backdrop: Array
    fourier: Frequencies
    windows: list[Array]


class VectorPartData(TypedDict):
    name: str
    share: float
    names: list[str]
    total: int
    values: Array
    spreads: Array
    windows: list[Array]


class StabilityData(TypedDict):
    notes: Sequence[str]
    parts: list[ImagePartData | VectorPartData]
    states: NotRequired[int]
    eigenvalues: NotRequired[Array]
    shares: NotRequired[Array]
    trace: NotRequired[Array | None]
    drift: NotRequired[list[dict[str, float]]]


def build(results: Results) -> Iterator[Section]:
    found = results.all(UnstableDirections)
    for index, weak in enumerate(found):
        played = next((p for p in results.all(Rollout) if same_frames(p, weak)), None)
        labels = (played or weak).labels
        data: StabilityData = {
            "notes": weak.notes,
            "states": len(weak.trace),
            "eigenvalues": weak.eigenvalues,
            "shares": weak.shares,
            # A player shows the trace on its own scrubber.
            "trace": None if played else weak.standardised_trace,
            "parts": list(_parts(weak, labels)) if weak.vector.any() else [],
            "drift": [{"first": w.first, "last": w.last, "cosine": w.cosine} for w in weak.drift],
        }
        yield Section(
            numbered_id("stability", index),
            "Where it is fragile",
            f"{LEAD} {weak}",
            data,
            results.subject_of(labels),
            "Stability",
        )
    for index, explained in enumerate(results.all(Explanation)):
        if reason := explained.not_applicable:
            data = {
                "notes": [f"Not applicable to {results.name_of(explained.labels)}. {reason}"],
                "parts": [],
            }
            yield Section(
                f"no-stability-{index}",
                "Where it is fragile",
                LEAD,
                data,
                results.subject_of(explained.labels),
                "Stability",
            )


def _parts(weak: UnstableDirections, labels: Labels) -> Iterator[ImagePartData | VectorPartData]:
    seen = named_leaves(weak.observations)
    for name, numbers in split(weak.vector, weak.shapes).items():
        windows = [named_leaves(window.direction)[name] for window in weak.drift]
        share = float(np.square(numbers).sum())
        if layout := image_layout(numbers.shape):
            planes = _planes(numbers, layout)
            energy = np.square(planes).sum((1, 2))
            shown = np.sort(np.argsort(-energy)[:MOST_PLANES])
            typical = seen[name][:: max(1, len(seen[name]) // 50)].mean(0)
            yield {
                "name": name,
                "share": share,
                "planes": _signed(planes[shown]),
                "channels": shown if len(planes) > 1 else None,
                "energy": energy[shown],
                "backdrop": layout.pictures(typical)[0].mean(2).astype(np.uint8),
                "fourier": weak.fourier[name],
                "windows": [_signed(_planes(w, layout)[energy.argmax()]) for w in windows],
            }
        else:
            shown = np.argsort(-np.abs(numbers.ravel()), kind="stable")[:MOST_BARS]
            names = labels.names_of(name, numbers.shape)
            yield {
                "name": name,
                "share": share,
                "names": [names[k] for k in shown],
                "total": numbers.size,
                "values": numbers.ravel()[shown],
                "spreads": seen[name].reshape(len(seen[name]), -1)[:, shown].std(0),
                "windows": [window.ravel()[shown] for window in windows],
            }


def _planes(numbers: Array, layout: ImageLayout) -> Array:
    return np.moveaxis(numbers.reshape(layout.shape), 3, 1).reshape(-1, layout.height, layout.width)


def _signed(numbers: Array) -> Array:
    """Bytes, with 128 for zero. A few peaks would leave the rest invisible, so they are clipped."""
    full = max(np.quantile(np.abs(numbers), 0.997), np.abs(numbers).max() / 20) or 1
    return (128 + 127 * (numbers / full).clip(-1, 1)).round().astype(np.uint8)
