"""`ablate_features`: which features an agent needs, by hiding each for whole episodes."""

from collections.abc import Sequence

from rlxray._internal.errors import require_positive
from rlxray._internal.progress import Progress, silent
from rlxray._internal.statistics import Estimate, mean_with_interval
from rlxray.agents.agent import Agent
from rlxray.agents.features import Groups
from rlxray.robustness.ablation import NOT_SOUGHT, FeatureNeeds
from rlxray.robustness.hiding import PARALLEL, Hider
from rlxray.rollouts.evaluate import evaluate
from rlxray.rollouts.random_play import random_return
from rlxray.rollouts.runner import MAX_EPISODE_STEPS

CONFIRMING_EPISODES = 40
"""Fewer would often miss a loss that comes in one episode of ten."""
REAL_LOSS = 0.05
"""Of the gain over random play."""


def ablate_features(
    agent: Agent,
    episodes: int = 50,
    seed: int = 0,
    *,
    groups: Groups = None,
    find_droppable: bool = True,
    max_steps: int = MAX_EPISODE_STEPS,
    progress: Progress = silent,
) -> FeatureNeeds:
    """Rank an agent's features by the return that it loses without each, and find what can go.

    A hidden feature is held at its median over normal play. Two features may stand in for each
    other, so a set is then grown one feature at a time, and its members are hidden together.

    Args:
        agent: The agent, from `wrap` or `load_agent`. It needs an environment.
        episodes: The number of episodes for each feature, on the same seeds. An interval needs 3.
            A set that can go is tested on at least 40.
        seed: Episode k is reset with `seed + k`.
        groups: Features to hide as one, by name or number, such as `{"legs": [6, 7]}`.
        find_droppable: False only ranks the features, which is quicker.
        max_steps: The number of steps after which an episode is cut short.
        progress: Called as `progress(stage, done, total)` while the work goes on.

    Returns:
        `FeatureNeeds`, which `write_report` can show.

    Raises:
        NotApplicable: The agent sees only images.

    Examples:
        >>> net = torch.nn.Linear(4, 2, bias=False)  # It pushes the way that the pole falls.
        >>> net.weight.data = torch.tensor([[0.0, 0, 0, 0], [0, 0, 1, 1]])
        >>> agent = rlxray.wrap(net, "q", make_env="CartPole-v1")
        >>> rlxray.ablate_features(agent, episodes=3, max_steps=200).droppable[:2]
        ['cart position', 'cart velocity']
    """
    require_positive(episodes=episodes, max_steps=max_steps)
    hider = Hider(agent, seed, max_steps)
    features = hider.features.required("Use hide_region to hide a box.")
    columns = features.grouped(groups)
    clean = evaluate(
        agent,
        max(episodes, CONFIRMING_EPISODES * find_droppable),
        seed,
        parallel=PARALLEL,
        max_steps=max_steps,
    )
    real_loss = REAL_LOSS * abs(clean.mean - random_return(agent, seed, max_steps))

    def changes_without(sets: Sequence[Sequence[str]], count: int, stage: str) -> list[Estimate]:
        masks = [features.mask([k for name in names for k in columns[name]]) for names in sets]
        returns = hider.returns(
            [mask for mask in masks for _ in range(count)],
            [*range(seed, seed + count)] * len(sets),
            lambda done: progress(stage, done, len(sets) * count),
        )
        return [
            mean_with_interval(row - clean.returns[:count]) for row in returns.reshape(-1, count)
        ]

    def harmless(change: Estimate) -> bool:
        return change.low is not None and change.low >= -real_loss

    alone = dict(
        zip(
            columns,
            changes_without([[n] for n in columns], episodes, "Hiding features"),
            strict=True,
        )
    )
    spare = sorted(
        (n for n in alone if harmless(alone[n])), key=lambda name: abs(alone[name].value)
    )
    droppable, together, only_alone = list[str](), None, {}
    # Several join at once where they can, and a batch that does harm is halved.
    batches = [spare] if spare and find_droppable else []
    while batches:
        batch = batches.pop()
        [change] = changes_without(
            [droppable + batch], len(clean.returns), "Hiding features together"
        )
        if harmless(change):
            droppable, together = droppable + batch, change
        elif len(batch) > 1:
            batches += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
        elif droppable:
            only_alone[batch[0]] = change
        else:
            alone[batch[0]] = change
    notes = [f"Episodes were stopped after {max_steps:,} steps."] * bool(clean.cut.any())
    notes += [NOT_SOUGHT] * (not find_droppable)
    if still := [name for name in droppable if hider.never_changed(features.mask(columns[name]))]:
        notes.append(
            f"These did not change in normal play, so nothing was hidden: {', '.join(still)}."
        )
    ranked = dict(sorted(alone.items(), key=lambda entry: entry[1].value))
    return FeatureNeeds(
        ranked, droppable, together, only_alone, real_loss, episodes, clean, tuple(notes)
    )
