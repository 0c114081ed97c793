"""The numbers of an observation that are not pixels, as one table with named columns."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rlxray._internal.errors import InputError, NotApplicable, require_choice
from rlxray._internal.image_layout import image_layout
from rlxray._internal.trees import Array, Tree, named_leaves, split
from rlxray.agents.labels import Labels

Groups = Mapping[str, Sequence[str | int]] | None
"""For each group's name, its features by name or by number."""
MANY_FEATURES = 24
_AGE = re.compile(r" \(t−\d+\)$")
_COMPONENT = re.compile(r"[ _.\[]+(\d+|[xyzw])]?$")


@dataclass(frozen=True)
class Features:
    shapes: Mapping[str, tuple[int, ...]]
    """Of each part of the observation that is not an image."""
    names: list[str]

    @classmethod
    def of(cls, observations: Tree, labels: Labels) -> "Features":
        parts = named_leaves(observations).items()
        shapes = {name: part.shape[1:] for name, part in parts if not image_layout(part.shape[1:])}
        names = [name for part, shape in shapes.items() for name in labels.names_of(part, shape)]
        return cls(shapes, names)

    def required(self, instead: str) -> "Features":
        if not self.names:
            raise NotApplicable(f"This agent sees only images, which have no features. {instead}")
        return self

    def table(self, observations: Tree) -> Array:
        """(rows, features)."""
        parts = named_leaves(observations)
        rows = len(next(iter(parts.values())))
        return np.hstack([np.empty((rows, 0)), *(parts[k].reshape(rows, -1) for k in self.shapes)])

    def mask(self, columns: Sequence[int]) -> dict[str, Array]:
        """For each part: true at these columns."""
        return split(np.isin(np.arange(len(self.names)), columns), self.shapes)

    def columns(self, features: Sequence[str | int]) -> list[int]:
        """A key of a Dict observation stands for all of its features."""
        parts, found = split(np.arange(len(self.names)), self.shapes), []
        for feature in features:
            if feature in self.names:
                found.append(self.names.index(str(feature)))
            elif isinstance(feature, str):
                require_choice("feature", feature, [*self.names, *filter(None, parts)])
                found += parts[feature].ravel().tolist()
            elif 0 <= feature < len(self.names):
                found.append(int(feature))
            else:
                raise InputError(
                    f"Features run from 0 to {len(self.names) - 1}, so {feature} is none."
                )
        return list(dict.fromkeys(found))

    def grouped(self, groups: Groups) -> dict[str, list[int]]:
        """The columns of each group. A feature that is in none stands alone."""
        if not isinstance(groups or {}, Mapping):
            raise InputError('Give groups as a dict, such as {"legs": ["left leg", "right leg"]}.')
        owners: dict[int, str] = {}
        for group, members in (groups or {}).items():
            for column in self.columns([members] if isinstance(members, str) else members):
                if owners.setdefault(column, group) != group:
                    raise InputError(f"{self.names[column]} is in two groups. Keep it in one.")
        found: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            if column not in owners and (name in found or name in owners.values()):
                name = f"{name} (feature {column})"
            found.setdefault(owners.get(column, name), []).append(column)
        return found

    def natural_groups(self) -> Groups:
        """A stacked feature's ages go together. Among many, so do a vector's components."""
        for endings in ([_AGE], [_AGE, _COMPONENT]):
            found = defaultdict(list)
            for column, name in enumerate(self.names):
                for ending in endings:
                    name = ending.sub("", name)
                found[name if name != "feature" else self.names[column]].append(column)
            if len(found) <= MANY_FEATURES:
                break
        return found if len(found) > 1 else None
