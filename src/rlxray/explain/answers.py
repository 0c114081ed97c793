"""The sentences that an explanation opens with. Nothing here needs torch."""

from dataclasses import dataclass
from typing import Literal

from rlxray._internal.wording import listed
from rlxray.envs.objects import IRRELEVANT
from rlxray.explain.explanation import Explanation

Evidence = Literal["failures", "player", "needs", "hidden", "stress", "stability"]


@dataclass(frozen=True)
class Answer:
    question: str
    text: str
    evidence: Evidence | None
    """The kind of section that shows it, or None if nothing was measured."""


def answers_in(found: Explanation) -> list[Answer]:
    how = "Pass --episodes 100 to play them." if found.played else "Pass --env to play them."
    untested = f"This needs whole episodes, which were not played. {how}"
    return [
        Answer(
            "When does it fail?",
            str(found.failures or untested),
            "failures" if found.failures else None,
        ),
        Answer("Why this action?", _why(found), "player"),
        Answer("What does it need?", *_needs(found, untested)),
        Answer("What breaks it?", *_breaks(found, untested)),
    ]


def _why(found: Explanation) -> str:
    if found.shapley:
        frame = int(found.shapley.values.sum(1).argmax())
        strongest = f"The push is strongest in frame {frame}."
        return f"{found.shapley} {strongest} {found.shapley.sentence(frame)}"
    if not (trust := found.trust):
        return "The saliency maps show what each action depends on. They were not tested."
    best = trust.ranking[0]
    if not trust.objects or trust.verdicts[best].level == "unsupported":
        return trust.advice
    ratios = [
        f"{ratio:.3g} times as strong on the {name}"
        for name, ratio in sorted(
            trust.objects[best].ratios.items(), key=lambda pair: pair[0] == IRRELEVANT
        )
        if ratio >= 0
    ]
    return f"Against its average, the best-supported map is {listed(ratios)}. {trust.advice}"


def _needs(found: Explanation, untested: str) -> tuple[str, Evidence | None]:
    if found.needs:
        return str(found.needs), "needs"
    if found.hidden:
        return str(found.hidden[-1]), "hidden"
    if found.played and set(found.maps.method.values()) != {"features"}:
        return (
            "No region was hidden. Drag a box on the film, or run `rlxray evaluate --hide`.",
            None,
        )
    return untested, None


def _breaks(found: Explanation, untested: str) -> tuple[str, Evidence | None]:
    if test := found.stress or found.deployment:
        return str(test), "stress"
    if found.weak:
        more = " Pass --stress to try delays, noise and attacks." * bool(found.played)
        return f"{found.weak}{more}", "stability"
    return untested, None
