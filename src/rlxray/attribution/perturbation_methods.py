"""The four perturbation scores as attribution methods."""

from functools import partial

from rlxray._internal.errors import NotApplicable
from rlxray._internal.trees import Array
from rlxray.attribution.method import AttributionMethod, AttributionRequest
from rlxray.attribution.scorer import SCORES


def _score(name: str, request: AttributionRequest) -> dict[str, Array]:
    return {part: scores[SCORES.index(name)] for part, scores in request.perturbation.items()}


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
