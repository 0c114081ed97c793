"""Giving things that share a name one each."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath


def told_apart(names: Sequence[str], places: Sequence[str | PurePath] = ()) -> list[str]:
    """Each repeated name gets the nearest parts of its path that set it apart, or else a number.

    `places` holds a path for each name. Two runs called "seed1" become "ppo/seed1" and "dqn/seed1".
    """
    found = list(names)
    above = [list(PurePath(place).parts[PurePath(place).is_absolute() :]) for place in places]
    for name in [name for name, count in Counter(names).items() if count > 1 and above]:
        alike = [index for index, other in enumerate(names) if other == name]
        while len({found[index] for index in alike}) < len(alike) and any(above[i] for i in alike):
            parts = {index: above[index].pop() if above[index] else "" for index in alike}
            if len(set(parts.values())) > 1:
                for index, part in parts.items():
                    if part.startswith(f"{found[index]}."):  # As in model.zip and model.onnx.
                        found[index] = part
                    elif part:
                        found[index] = f"{part}/{found[index]}"
    taken, seen = set(found), Counter[str]()
    for index, name in enumerate(found):
        seen[name] += 1
        while seen[name] > 1 and found[index] in taken:
            found[index] = f"{name} ({seen[name]})"
            seen[name] += found[index] in taken
        taken.add(found[index])
    return found
