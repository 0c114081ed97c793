"""The training step at which each episode of a monitor ended.

A Monitor counts the steps of the environment below it. Under a wrapper that repeats actions, as on
Atari, those are several times the agent's, and include the ones that are spent in each reset.
"""

from collections.abc import Sequence

import numpy as np

from rlxray._internal.errors import InputError
from rlxray.envs.spec import EnvSpec
from rlxray.runs.importers.log import Log
from rlxray.runs.run import Curve
from rlxray.runs.schema import EPISODE_NUMBERS

USUAL_ATARI_SKIP = 4
CLEARLY_REPEATED = 1.5
_IN_AGENT_STEPS = ("rollout/ep_rew_mean", "time/fps", "eval/mean_reward")
"""SB3's tags, whose x is known to be the agent's steps."""


def counted_per_step(
    spec: EnvSpec, counted: float, reached: tuple[float, float] | None
) -> tuple[float, str]:
    """How many of a monitor's `counted` steps make one of the agent's, and how that is known.

    `reached` gives the least and the most steps that the agent can have taken by then.
    """
    repeat = spec.action_repeat
    if not spec.is_atari and repeat in (None, 1):
        return 1, ""
    if reached and counted / (repeat or USUAL_ATARI_SKIP) > reached[1] > 0:
        return counted / reached[0], "to fit the trainer's own count"
    if repeat is not None:
        return repeat, "as the settings say"
    if reached and counted <= CLEARLY_REPEATED * reached[1]:
        return 1, ""
    return USUAL_ATARI_SKIP, "assuming AtariWrapper's usual frame skip, since no other log says"


def episode_steps(log: Log) -> list[str]:
    """Adds `step` to the log's episodes, and makes curves of their other columns. Returns notes."""
    if not log.episodes:
        return []
    columns, notes = dict(log.episodes), []
    counted, times = columns["length"].cumsum(), columns["time"]
    # A resumed training writes its monitor anew, while its events go on.
    earlier = [r.step for r in log.restarts if r.time is not None and r.time <= times[0]]
    own = next((log.curves[tag] for tag in _IN_AGENT_STEPS if tag in log.curves), None)
    interval = float(np.diff(own.steps, prepend=0)[-1]) if own else 0.0
    first = max(0.0, earlier[-1] - interval) if earlier else 0.0
    try:
        spec = EnvSpec.from_zoo(str(log.settings.get("env")), log.settings)
    except InputError as error:
        spec, notes = EnvSpec(str(log.settings.get("env")), wrappers=None), [str(error)]
    last = own.steps[-1] - first if own else 0
    reached = (last, last + interval) if last > 0 else None
    scale, how = counted_per_step(spec, counted[-1], reached)
    if reached and log.clock:
        # Both counts, at the last moment that both logs cover.
        moment = min(log.clock.values[-1], times[-1])
        taken = np.interp(moment, log.clock.values, log.clock.steps) - first
        measured = np.interp(moment, times, counted, 0) / taken if taken > 0 else 0
        if measured > (1 if spec.is_atari else CLEARLY_REPEATED):
            scale, how = measured, "to fit the trainer's own count"
    if scale != 1:
        notes.append(
            "The monitor counts frames below a wrapper that repeats actions, so its steps are "
            f"divided by {scale:.3g}, {how}."
        )
    steps = (first + counted / scale).round().astype(np.int64)
    log.clock = Curve(steps, times)
    columns["time"] = times - times[0]
    if "is_success" in columns:
        columns["success"] = columns.pop("is_success")
    log.episodes = {"step": steps} | {
        name: columns.pop(name) for name in EPISODE_NUMBERS if name in columns
    }
    extra = {tag: Curve(steps, values).finite() for tag, values in columns.items()}
    log.curves = {tag: curve for tag, curve in extra.items() if len(curve.steps)} | log.curves
    return notes


def add_evaluations(trainings: Sequence[Log], tests: Log) -> bool:
    """Adds an evaluation's monitor to the training that was going on then, if there is one."""
    times = tests.episodes["time"]
    going = [
        log
        for log in trainings
        if log.clock and log.span and tests.span and tests.span.began <= log.span.ended
        if log.span.began <= times[0]
    ]
    if not going:
        return False
    log = max(going, key=lambda log: log.span.began if log.span else 0)
    assert log.clock is not None
    # Training stands still while an evaluation plays, so its episodes share a step.
    before = np.searchsorted(log.clock.values, times, "right")
    steps, group = np.unique(np.append(0, log.clock.steps)[before], return_inverse=True)
    for column, tag in {"return": "mean_reward", "length": "mean_ep_length"}.items():
        means = np.bincount(group, tests.episodes[column]) / np.bincount(group)
        log.curves.setdefault(f"eval/{tag}", Curve(steps, means))
    return True
