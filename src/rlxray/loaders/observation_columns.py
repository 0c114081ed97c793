"""Which columns of a log are the observation, and in what order."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from rlxray._internal.errors import InputError
from rlxray._internal.trees import Array
from rlxray._internal.wording import listed

OBSERVATION = re.compile(r"(?i)(obs(ervations?)?|states?|policy|actor)(?![a-z])")
EPISODE = re.compile(r"(?i)ep(isode)?([ _]?(id|index|number))?")
_BOOKKEEPING = re.compile(
    r"(?i)t|%?(time ?(stamp|step)?|step|frame|row|index|tick|date|seconds?)([ _(\[].{0,6})?"
    r"|unnamed.*|__index_level.*|env(_id)?"
)
_OF_THE_STEP = re.compile(r"(?i)act(ions?)?[ _.\[]?\d*]?|rewards?|dones?|terminated|truncated")
_NUMBERED = re.compile(r"(.*?)[ _.\[]?(\d{1,9})]?")
MOST_NAMED = 8


def observation_columns(
    columns: Mapping[str, Array], features: Sequence[str], width: int | None, name: str
) -> list[str]:
    """By the agent's `features` where the header has them. Else the set that has its width."""
    data = [t for t in columns if not (_BOOKKEEPING.fullmatch(t) or EPISODE.fullmatch(t))]
    spelled = {_plain(title): title for title in columns}
    named = [spelled[_plain(each)] for each in features if _plain(each) in spelled]
    if features and len(named) == (width or len(features)):
        return named
    if len(features) < 2 * len(named) < 2 * len(features):
        missing = [each for each in features if _plain(each) not in spelled]
        spare = [title for title in data if title not in named]
        raise InputError(
            f"{name} names {len(named)} of the agent's {len(features)} features, but lacks "
            f"{listed(missing, MOST_NAMED)}."
            + f" It has {listed(spare, MOST_NAMED)}; rename what you meant."
            * bool(spare)
        )
    families = _families(data)
    fitting = [titles for titles in families.values() if len(titles) == width]
    choices = [
        data,
        [title for title in data if not _OF_THE_STEP.fullmatch(title)],
        list(filter(OBSERVATION.match, data)),
        *fitting * (len(fitting) == 1),
        # A feature may be called "time", but one that only ever rises is the log's own clock.
        [title for title, each in columns.items() if title in data or (np.diff(each) <= 0).any()],
    ]
    for chosen in choices:
        if chosen and len(chosen) == (width or len(chosen)):
            return next((each for each in families.values() if set(each) == set(chosen)), chosen)
    raise InputError(
        f"The agent takes {width} features, and {name} has {len(data)} columns of them: "
        f"{listed(data, MOST_NAMED)}. Keep only the observation's columns."
    )


def columns_of_part(part: str, titles: Sequence[str]) -> list[str]:
    """Of a Dict observation: the part's name alone, or with a number."""
    return _families(titles).get(_plain(part)) or [t for t in titles if _plain(t) == _plain(part)]


def _families(titles: Sequence[str]) -> dict[str, list[str]]:
    """Columns such as obs_0, obs_1 and obs_10 under their stem, in the order of their numbers."""
    found = defaultdict(list)
    for match in sorted(filter(None, map(_NUMBERED.fullmatch, titles)), key=lambda m: int(m[2])):
        found[_plain(match[1])].append(match[0])
    return found


def _plain(title: str) -> str:
    return re.sub(r"[\W_]+", " ", title).strip().lower()
