"""`audit_env`: look for faults in an environment, before any training."""

import warnings
from collections.abc import Sequence
from contextlib import suppress

from rlxray._internal.errors import InputError, require_positive
from rlxray._internal.progress import Progress, silent
from rlxray.diagnosis.audit.audit import Audit
from rlxray.diagnosis.audit.checks import (
    actions,
    hidden_state,
    interface,
    observations,
    replay,
    reward,
)
from rlxray.diagnosis.audit.experiments import Budget, Experiments
from rlxray.diagnosis.audit.sandbox import Sandbox
from rlxray.diagnosis.causes import ranked
from rlxray.diagnosis.check import Check
from rlxray.diagnosis.evidence import NoData
from rlxray.envs.make import MakeEnv, env_maker

CHECKS: list[Check[Experiments]] = [
    replay.reset_leak,
    replay.unseeded,
    interface.never_ends,
    actions.dead_action,
    actions.action_scale,
    observations.space_mismatch,
    observations.bad_scale,
    interface.shared_observation,
    interface.timeout_as_terminal,
    reward.misleading_reward,
    reward.quitting_pays,
    reward.dominant_term,
    reward.sparse_reward,
    hidden_state.hidden_state,
    interface.gymnasium_checker,
    # These come last, since they judge all that the others played.
    interface.non_finite,
    interface.env_raises,
    interface.env_hangs,
]
STEPS, SECONDS, TIMEOUT = 60_000, 10.0, 10.0


def audit_env(
    env: str | MakeEnv,
    *,
    steps: int = STEPS,
    seconds: float = SECONDS,
    timeout: float = TIMEOUT,
    seed: int = 0,
    reward_terms: Sequence[str] = (),
    progress: Progress = silent,
) -> Audit:
    """Look for faults in an environment and its reward, by playing trivial policies.

    It needs no agent, and trains nothing. An error or a hang in the environment is a finding.

    Args:
        env: A Gymnasium id, `file.py:function`, or a function or class that makes a new one.
        steps: The most steps to play in all.
        seconds: About how long to play at most. A slow environment gets fewer steps.
        timeout: The seconds after which one step or reset counts as hanging.
        seed: The seed of the first episode. The others follow it.
        reward_terms: The keys of `info` that are terms of the reward, if they are not found.
        progress: Called as `progress(stage, done, total)` while the work goes on.

    Returns:
        An `Audit`, which `write_report` can show. It is a list of findings with the gravest first.

    Examples:
        >>> def make_env():
        ...     wide = np.full(1, 100, np.float32)
        ...     return gym.wrappers.RescaleAction(gym.make("Pendulum-v1"), -wide, wide)
        >>> rlxray.audit_env(make_env, steps=2000)[0].code
        'action-scale'
    """
    require_positive(steps=steps, seconds=seconds, timeout=timeout)
    if not 0 <= seed < 1 << 31:
        raise InputError(f"The seed must be from 0 to 2,147,483,647, but it is {seed}.")
    named = [reward_terms] if isinstance(reward_terms, str) else reward_terms
    make_env = env_maker(env)
    # What Gymnasium would warn of as the environment plays becomes a finding instead.
    with warnings.catch_warnings(action="ignore"), Sandbox(make_env) as sandbox:
        lab = Experiments(sandbox, Budget(steps, seconds, timeout), seed, named, progress)
        with suppress(NoData):  # `env-raises` or `env-hangs` says why.
            lab.play_trivial_policies()
        results = [(each, *each(lab)) for each in CHECKS]
        progress("Playing", steps, steps)
        findings = [found for _, found in ranked([(c, f) for c, f, _ in results if f])]
        name = lab.made.name if lab.made else "The environment"
        return Audit(findings, [outcome for _, _, outcome in results], lab, name)
