"""The attribution methods. A new one is one file, and one line here."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields

from rlxray._internal.errors import InputError, NotApplicable
from rlxray.attribution.jacobian import JACOBIAN
from rlxray.attribution.maps import MethodMap, SaliencyMaps
from rlxray.attribution.method import (
    AttributionMethod,
    AttributionRequest,
    OwnMethods,
    from_function,
    on_copies,
)
from rlxray.attribution.perturbation_methods import (
    ACTOR,
    ADVANTAGE,
    BACKGROUND,
    BACKGROUND_CRITIC,
    CRITIC,
    SARFA,
)

METHODS: list[AttributionMethod] = [
    ACTOR,
    CRITIC,
    ADVANTAGE,
    SARFA,
    JACOBIAN,
    BACKGROUND,
    BACKGROUND_CRITIC,
]
_OTHER_NAMES = {"attention", "weighted", "edges", "motion", "random", "random_critic"}
"""The trust panel and the JSON set these beside the methods."""


def methods_with(own: OwnMethods, companions: bool) -> list[AttributionMethod]:
    """Ours, and then the user's."""
    if isinstance(own, Mapping):
        own = [from_function(name, function) for name, function in own.items()]
    own = own or ()
    if not (isinstance(own, Sequence) and all(isinstance(m, AttributionMethod) for m in own)):
        raise InputError('Give each map a name, as in own={"mine": function}.')
    taken = (
        {method.name for method in METHODS}
        | _OTHER_NAMES
        | {f.name for f in fields(SaliencyMaps)}
        | set(dir(SaliencyMaps))
    )
    for method in own:
        if method.name in taken:
            raise InputError(f"The name {method.name!r} is taken. Give your map another.")
        taken.add(method.name)
    return [
        *(method for method in METHODS if companions or not method.companion),
        *map(on_copies, own),
    ]


def applicable_maps(
    request: AttributionRequest, methods: Iterable[AttributionMethod]
) -> Iterator[MethodMap]:
    for method in methods:
        with suppress(NotApplicable):
            yield method(request)
