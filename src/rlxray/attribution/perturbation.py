"""The four perturbation scores (Greydanus et al., 2018), on every part of the observation."""

from typing import NamedTuple

from rlxray._internal.errors import InputError
from rlxray._internal.image_layout import image_layout, image_parts
from rlxray._internal.progress import Progress
from rlxray._internal.trees import Array, Tree, named_leaves
from rlxray.agents.devices import full_precision
from rlxray.agents.validation import Inputs, is_categorical
from rlxray.attribution.backends.backend import SaliencyJob
from rlxray.attribution.backends.registry import image_scores
from rlxray.attribution.feature_saliency import feature_scores
from rlxray.attribution.maps import Baseline
from rlxray.attribution.masks import background_of
from rlxray.attribution.scorer import PerturbationScorer


class PerturbationScores(NamedTuple):
    by_part: dict[str, Array]
    """(4, frames, ...), in the order of `SCORES`."""
    backends: dict[str, str]


def perturbation_scores(
    inputs: Inputs,
    stride: int,
    sigma: float,
    fast: bool,
    progress: Progress,
    baseline: Baseline,
    reference: Tree,
) -> PerturbationScores:
    agent, count, parts = inputs.agent, len(inputs), named_leaves(inputs.observations)
    if (
        count == 1
        and reference is None
        and (baseline == "background" or not image_parts(inputs.observations))
    ):
        raise InputError(
            "Each frame is compared with what is usual, so give two or more, or a reference."
        )
    usual = parts if reference is None else named_leaves(reference)
    sizes = inputs.decisions.sizes  # This also finds bad frames before the long work.
    scores, backends = {}, {}
    with agent.analysing(), full_precision():
        for index, (name, part) in enumerate(parts.items()):
            scorer = PerturbationScorer(agent, inputs.observations, inputs.memory, name, sizes)

            def advance(done: int, before: int = index * count) -> None:
                progress("Saliency", before + done, len(parts) * count)

            if layout := image_layout(part.shape[1:]):
                background = background_of(usual[name]) if baseline == "background" else None
                job = SaliencyJob(scorer, layout, stride, sigma, fast, background)
                scores[name], backends[name] = image_scores(job, advance)
            else:
                categorical = is_categorical(agent, name, part)
                scores[name] = feature_scores(scorer, usual[name], categorical, advance)
                backends[name] = "features"
    return PerturbationScores(scores, backends)
