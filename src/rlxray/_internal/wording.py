"""Lists in sentences."""

from collections.abc import Sequence


def listed(items: Sequence[str], most: int | None = None, joint: str = " and ") -> str:
    """Such as "a, b and c", or "a, b and 4 more"."""
    shown = [*items[:most], f"{len(items) - most} more"] if most and len(items) > most else items
    return joint.join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
