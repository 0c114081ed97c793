"""`stress_test`: what each disturbance costs an agent in return, and where it breaks."""

from collections.abc import Sequence

import numpy as np

from rlxray._internal.errors import NotApplicable, require_positive
from rlxray._internal.image_layout import image_parts
from rlxray._internal.progress import Progress, silent
from rlxray._internal.statistics import mean_with_interval
from rlxray._internal.trees import parts_of
from rlxray._internal.wording import listed
from rlxray.agents.agent import Agent
from rlxray.agents.output_checks import require_agent
from rlxray.robustness.attack_curves import SET_EPISODES, AttackCurves, attack_curves, unfit_curves
from rlxray.robustness.curves import Gain
from rlxray.robustness.deployment import deployment_curves
from rlxray.robustness.jitter import jitter_of
from rlxray.robustness.stress_report import Disturbance, StressTest, StressTrial
from rlxray.rollouts.collect import rollout
from rlxray.rollouts.evaluate import evaluate
from rlxray.rollouts.random_play import random_return

ON_IMAGES, ON_VECTORS = (4, 400), (10, 1000)
"""Episodes, and their steps."""
USUAL_FRAMES = 500


def stress_test(
    agent: Agent,
    seed: int = 0,
    *,
    episodes: int | None = None,
    max_steps: int | None = None,
    temperature: float = 1.0,
    attacks: bool = True,
    progress: Progress = silent,
) -> StressTest:
    """Measure what delays, noise, attacks and shifts cost an agent in return.

    Episodes are played under delays, sensor noise and actuator gain, under each `attack` and
    `shift`, and with observations pushed along the unstable direction and along a random one. Each
    grows stronger until half of the gain over random play is lost. Each attack and shift also gets
    Λ (`UnstableDirections.quotient`), which falls as it turns the direction.

    Args:
        agent: The agent, from `wrap` or `load_agent`. It needs an environment.
        seed: The first seed of the episodes. It also seeds the attacks and the shifts.
        episodes: The number of episodes at each strength: by default 4 on images, and 10 on
            vectors.
        max_steps: Where episodes are cut short: by default 400 on images, and 1,000 on vectors.
        temperature: The softmax temperature, as for `unstable_directions`.
        attacks: False plays only the delays, noise and gain, which is much quicker.
        progress: Called as `progress(stage, done, total)` while the work goes on.

    Returns:
        A `StressTest`, which `write_report` can show.

    Examples:
        >>> net = torch.nn.Linear(4, 2, bias=False)  # It pushes the way that the pole falls.
        >>> net.weight.data = torch.tensor([[0.0, 0, 0, 0], [0, 0, 1, 1]])
        >>> agent = rlxray.wrap(net, "q", make_env="CartPole-v1")
        >>> stress = rlxray.stress_test(agent, episodes=1, max_steps=2)
        >>> [trial.strength for trial in stress["action-delay"].trials]
        [0, 1, 2, 3, 4]
    """
    require_agent(agent)
    require_positive(episodes=episodes, max_steps=max_steps, temperature=temperature)
    images = bool(
        image_parts(parts_of(rollout(agent, frames=1, seed=seed, film=False).observations))
    )
    usual_episodes, usual_steps = ON_IMAGES if images else ON_VECTORS
    episodes, max_steps = episodes or usual_episodes, max_steps or usual_steps
    # Fresh seeds, so that the direction is judged on episodes that it was not found on.
    seeds = range(seed + 2 * SET_EPISODES, seed + 2 * SET_EPISODES + episodes)
    scores = evaluate(agent, episodes, seeds[0], max_steps=max_steps)
    clean = StressTrial(0.0, scores.returns, mean_with_interval(scores.returns), 0.0, 0.0)
    gain = Gain(scores.mean, random_return(agent, seeds[0], max_steps))
    frames = USUAL_FRAMES // 5 if images else min(USUAL_FRAMES, episodes * max_steps)
    played = rollout(agent, seed=seed, frames=frames, film=False, max_steps=max_steps)
    deployment = deployment_curves(
        agent,
        parts_of(played.observations),
        clean,
        gain,
        seeds,
        max_steps,
        lambda done, total: progress("Playing with delays and noise", done, total),
    )
    attacked = AttackCurves([Disturbance("clean", "clean", strength=0.0, trials=(clean,))], 0, ())
    try:
        if attacks:
            attacked = attack_curves(
                agent, images, clean, gain, seeds, max_steps, temperature, progress
            )
    except NotApplicable as reason:
        attacked.disturbances.extend(unfit_curves(str(reason)))
    jitter = None
    if played.decisions.kind == "mean":
        starts = np.flatnonzero(np.diff(played.episode)) + 1
        jitter = jitter_of(np.split(played.actions, starts), played.labels.actions)
    found = (*attacked.disturbances, *deployment)
    return StressTest(
        found,
        _verdict(clean, *found[1:3]) if attacks else "",
        attacked.states,
        episodes,
        max_steps,
        bool(scores.cut.any()),
        attacked.notes,
        played.labels,
        gain.random,
        jitter,
        f"{_summary(found, clean, gain)} {jitter or ''}".rstrip(),
    )


def _summary(found: Sequence[Disturbance], clean: StressTrial, gain: Gain) -> str:
    episodes = len(clean.returns)
    said = f"It scores {gain.clean:.4g} in {episodes} episode{'s' * (episodes > 1)}"
    if gain.clean <= gain.random:
        return f"{said}, no more than random play, so there is nothing to break."
    breaks, tolerates = [], []
    for each in found:
        if not (each.trials and each.kind in ("deployment", "shift")):
            continue
        strengths = [trial.strength for trial in each.trials]
        point = strengths[-1] if each.breaking_point is None else each.breaking_point
        unit = f" {each.unit}".removesuffix("s" * (point == 1)) * (each.kind == "deployment")
        if each.breaking_point is None:
            least = f"{strengths[0]:g} to " * (each.name == "actuator-gain")
            tolerates.append(f"{each.title.lower()} of {least}{point:g}{unit}")
        else:
            trial = each.trials[strengths.index(point)]
            clear = (mean_with_interval(trial.returns - clean.returns).high or 0) < 0
            doubt = ", which could be chance" * (not clear)
            breaks.append(
                f"{each.title.lower()} of {point:g}{unit} (to {trial.score.value:.4g}{doubt})"
            )
    attacks = [each for each in found if each.kind == "attack" and each.breaking_point]
    for each in sorted(attacks, key=lambda each: each.breaking_point or 0)[:1]:
        budget = f" at a budget of {each.breaking_point:g}" * (each.breaking_point != np.inf)
        breaks.append(f"the attack {each.name}{budget}")
    return (
        f"{said}, and random play {gain.random:.4g}."
        + f" It breaks under {listed(breaks)}." * bool(breaks)
        + f" In those episodes, it tolerates {listed(tolerates)}." * bool(tolerates)
    )


def _verdict(clean: StressTrial, along: Disturbance, across: Disturbance) -> str:
    """By the mean over all strengths, paired by seed. Picking the best strength would flatter."""
    if along.not_applicable:
        return along.not_applicable
    shared = min(len(along.trials), len(across.trials))
    ours, theirs = (np.mean([t.returns for t in d.trials[:shared]], 0) for d in (along, across))
    gap = mean_with_interval(theirs - ours)
    figures = (
        f"Over all strengths, the return of {clean.score.value:.3g} becomes "
        f"{ours.mean():.3g} along the direction, and {theirs.mean():.3g} along a random one."
    )
    if gap.low is None or (np.ptp([ours, theirs, clean.returns]) == 0 and not ours.any()):
        return (
            f"These episodes are too few or too short to tell what the direction costs. {figures}"
        )
    if gap.low > 0:
        return f"The direction costs more than a random one. {figures}"
    if gap.high is not None and gap.high < 0:
        return f"The direction costs less than a random one. {figures}"
    return f"These episodes do not show that the direction costs more than a random one. {figures}"
