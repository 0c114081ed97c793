"""The `shortcut` check: saliency names a suspect, and hiding it decides."""

from itertools import islice

import numpy as np

from rlxray._internal.image_layout import image_parts
from rlxray._internal.progress import Progress
from rlxray.agents.agent import Agent
from rlxray.attribution.maps import SaliencyMaps
from rlxray.attribution.trust.suspects import suspect_regions
from rlxray.diagnosis.finding import Diagnosis, Finding, Outcome
from rlxray.robustness.ablation import AblationResult
from rlxray.robustness.hide_region import hide_region
from rlxray.rollouts.rollout import Rollout

CODE = "shortcut"
LEAST_FRAMES = 50
EPISODE_STEPS, STEP_BUDGET = 800, 5000
LEAST_LOSS = 0.2
"""Of the return's size."""
ADVICE = (
    "See what is drawn there. If it will be absent or different where the agent is used, crop "
    "or randomise it, and train again."
)


def episodes_for(played: Rollout) -> int:
    """Many where they are short, and few where they are long."""
    ended = len(played.returns) - 1
    return int(np.clip(STEP_BUDGET * ended / len(played), 6, 100))


def check_shortcut(
    agent: Agent, played: Rollout, maps: SaliencyMaps, seed: int, progress: Progress
) -> tuple[Diagnosis, tuple[AblationResult, ...]]:
    """Also returns the tests that it ran. It says nothing of an agent that sees no image."""
    if not image_parts(maps.observations):
        return Diagnosis([], [], agent.name), ()
    if len(played) < LEAST_FRAMES:
        skipped = Outcome(CODE, "skipped", f"It needs {LEAST_FRAMES} frames or more.")
        return Diagnosis([], [skipped], agent.name), ()
    episodes = episodes_for(played)
    text, tests = "No small, fixed region outside the play holds much of the saliency.", []
    for box, share in islice(suspect_regions(played, maps), 2):
        test = hide_region(agent, box, episodes, seed, max_steps=EPISODE_STEPS, progress=progress)
        tests.append(test)
        text = f"A fixed region outside the play holds {share:.0%} of the actor's saliency. {test}"
        if test.matters and -test.change.value >= LEAST_LOSS * abs(test.clean.mean):
            evidence = {"region": box, "share": share, "change": test.change}
            evidence |= {"control_change": test.control_change, "episodes": episodes}
            finding = Finding(CODE, "warning", text, ADVICE, chart="hidden", evidence=evidence)
            return Diagnosis([finding], [Outcome(CODE, "fired", text)], agent.name), (test,)
    if unclear := [test for test in tests if not _is_harmless(test)]:
        text = f"Hiding a suspect region gave no clear answer. {unclear[0]}"
    return Diagnosis(
        [], [Outcome(CODE, "skipped" if unclear else "passed", text)], agent.name
    ), tuple(tests)


def _is_harmless(test: AblationResult) -> bool:
    """The episodes rule out a large loss, or one that is much larger than the control's."""
    limit = -LEAST_LOSS * abs(test.clean.mean)
    return any(e.low is not None and e.low >= limit for e in (test.change, test.beyond_control))
