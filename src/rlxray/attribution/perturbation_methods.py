"""The perturbation scores as attribution methods."""

from functools import partial

from rlxray._internal.errors import NotApplicable
from rlxray._internal.image_layout import image_parts
from rlxray._internal.trees import Array
from rlxray.attribution.method import AttributionMethod, AttributionRequest
from rlxray.attribution.scorer import SCORES


def _score(name: str, request: AttributionRequest) -> dict[str, Array]:
    found = request.perturbation(request.baseline)
    return {part: scores[SCORES.index(name)] for part, scores in found.items()}


def _faded(name: str, request: AttributionRequest) -> dict[str, Array]:
    images = image_parts(request.inputs.observations)
    if not images or request.baseline == "background":
        raise NotApplicable("It needs an image, and differs only from blur saliency.")
    if len(request.inputs) == 1 and request.reference is None:
        raise NotApplicable("One frame has no background.")
    return {part: request.perturbation("background")[part][SCORES.index(name)] for part in images}


def _of_greedy_action(name: str, request: AttributionRequest) -> dict[str, Array]:
    if request.inputs.decisions.kind == "mean":
        raise NotApplicable("It needs discrete actions.")
    return _score(name, request)


ACTOR = AttributionMethod("actor", "Actor saliency", partial(_score, "actor"))
CRITIC = AttributionMethod(
    "critic", "Critic saliency", partial(_score, "critic"), explains="critic"
)
ADVANTAGE = AttributionMethod(
    "advantage",
    "Action-specific",
    partial(_of_greedy_action, "advantage"),
    description="How much each perturbation lowers the best action's lead over the others.",
)
SARFA = AttributionMethod(
    "sarfa",
    "SARFA",
    partial(_of_greedy_action, "sarfa"),
    description="How much each perturbation lowers the best action's probability alone.",
)
BACKGROUND = AttributionMethod(
    "background",
    "Background saliency",
    partial(_faded, "actor"),
    description="Each spot is faded to the background, which takes away only what passes through.",
    companion=True,
)
BACKGROUND_CRITIC = AttributionMethod(
    "background_critic",
    "Background, critic",
    partial(_faded, "critic"),
    explains="critic",
    companion=True,
)
