"""`hide_region`: play whole episodes with a region hidden (Atrey et al., 2020)."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from rlxray._internal.errors import InputError, require_choice, require_positive
from rlxray._internal.image_layout import ImageLayout, image_parts
from rlxray._internal.progress import Progress, silent
from rlxray._internal.statistics import mean_with_interval
from rlxray._internal.trees import Array, Tree, from_leaves, named_leaves, parts_of
from rlxray.agents.agent import Agent
from rlxray.agents.labels import Labels
from rlxray.envs.objects import Box
from rlxray.robustness.ablation import AblationResult
from rlxray.rollouts.collect import rollout
from rlxray.rollouts.evaluate import evaluate, play_episodes
from rlxray.rollouts.runner import MAX_EPISODE_STEPS, Episode

TYPICAL_FRAMES = 500
PARALLEL = 32


def hide_region(
    agent: Agent,
    region: Sequence[int] | str,
    episodes: int = 10,
    seed: int = 0,
    *,
    part: str | None = None,
    max_steps: int = MAX_EPISODE_STEPS,
    progress: Progress = silent,
) -> AblationResult:
    """Test whether an agent needs a region or a feature, by playing episodes with it hidden.

    This is an intervention in the manner of Atrey et al. (2020). The region is held at its median
    over normal play, so that it tells the agent nothing. The same seeds are played three ways: as
    usual, with the region hidden, and with as much hidden elsewhere as a control.

    Args:
        agent: The agent, from `wrap` or `load_agent`. It needs an environment.
        region: (top, bottom, left, right) in pixels of the observation, or a feature's name.
        episodes: The number of episodes for each of the three ways. An interval needs 3 or more.
        seed: Episode k is reset with `seed + k`. It also seeds the places of the controls.
        part: The key of the image in a Dict observation. The default is the first image.
        max_steps: The number of steps after which an episode is cut short.
        progress: Called as `progress(stage, done, total)` while the work goes on.

    Returns:
        An `AblationResult`, which `write_report` can show.

    Example:
        >>> net = torch.nn.Linear(4, 2, bias=False)  # It pushes the way that the pole falls.
        >>> net.weight.data = torch.tensor([[0.0, 0, 0, 0], [0, 0, 1, 1]])
        >>> names = ["position", "speed", "angle", "spin"]
        >>> agent = rlxray.wrap(net, "q", make_env="CartPole-v1", feature_names=names)
        >>> hidden = rlxray.hide_region(agent, "position", episodes=3, max_steps=50)
        >>> hidden.change.value, hidden.matters
        (0.0, False)
    """
    require_positive(episodes=episodes, max_steps=max_steps)
    sample = rollout(agent, seed=seed, frames=TYPICAL_FRAMES, film=False, max_steps=max_steps)
    frames = parts_of(sample.observations)
    names = None
    if isinstance(region, str):
        part, names = _features_with(region, frames, sample.labels)
        layout, column = ImageLayout(1, 1, len(names), 1), names.index(region)
        box = (0, 1, column, column + 1)
    else:
        part, layout, box = _checked_box(region, frames, part, sample.labels)
    seen = named_leaves(frames)[part].reshape(-1, *layout.shape)
    typical = np.quantile(seen, 0.5, axis=0, method="lower")
    controls = control_boxes(box, layout.size, episodes, np.random.default_rng(seed))

    def play(boxes: Sequence[Box], stage: str) -> Array:
        def disturb(observations: Tree, memory: Tree, playing: Sequence[Episode]) -> Tree:
            parts = named_leaves(observations)
            shown = parts[part].reshape(-1, *layout.shape).copy()
            for frame, episode in zip(shown, playing, strict=True):
                frame[_within(boxes[episode.number])] = typical[_within(boxes[episode.number])]
            return from_leaves(observations, parts | {part: shown.reshape(parts[part].shape)})

        seeds = range(seed, seed + episodes)
        _, results = play_episodes(
            agent, seeds, PARALLEL, max_steps, lambda n: progress(stage, n, episodes), disturb
        )
        return np.array([episode.score for episode in results])

    clean = evaluate(agent, episodes, seed, max_steps=max_steps, progress=progress)
    hidden, control = play([box] * episodes, "Hiding it"), play(controls, "Hiding a control")
    notes = []
    if (seen == typical)[:, *_within(box)].all():
        notes.append(
            f"It did not change in {TYPICAL_FRAMES} steps of play, "
            "so holding it still hides nothing."
        )
    if any(_overlap(box, other) for other in controls):
        notes.append("There is no room for a control of its size, so the control overlaps it.")
    if clean.cut.any():
        notes.append(f"Episodes were stopped after {max_steps:,} steps.")
    return AblationResult(
        names[box[2]] if names else box,
        tuple(names[other[2]] if names else other for other in controls),
        clean,
        hidden,
        control,
        mean_with_interval(hidden - clean.returns),
        mean_with_interval(control - clean.returns),
        mean_with_interval(hidden - control),
        tuple(notes),
    )


def control_boxes(
    box: Box, size: tuple[int, int], count: int, rng: np.random.Generator
) -> list[Box]:
    """Of the same shape, each at a random place among those that overlap `box` least."""
    height, width = box[1] - box[0], box[3] - box[2]
    tops, lefts = np.ogrid[: size[0] - height + 1, : size[1] - width + 1]
    overlaps = _overlap(box, (tops, tops + height, lefts, lefts + width))
    places = rng.choice(np.argwhere(overlaps == overlaps.min()), count).tolist()
    return [(top, top + height, left, left + width) for top, left in places]


def _overlap(box: Box, other: Any) -> Any:
    down, across = (
        (np.minimum(box[k + 1], other[k + 1]) - np.maximum(box[k], other[k])).clip(0)
        for k in (0, 2)
    )
    return down * across


def _within(box: Box) -> tuple[slice, ...]:
    return np.s_[:, box[0] : box[1], box[2] : box[3]]


def _checked_box(
    region: Any, frames: Tree, part: str | None, labels: Labels
) -> tuple[str, ImageLayout, Box]:
    if not (images := image_parts(frames)):
        names = [name for names in _feature_names(frames, labels).values() for name in names]
        raise InputError(f"This agent sees no image. Name a feature: {', '.join(names[:40])}.")
    if part and "" in images:
        raise InputError(f"The observation is one image, with no part {part!r}. Leave that out.")
    part = next(iter(images)) if part is None else part
    require_choice("image", part, images)
    layout = images[part][1]
    if np.shape(region) == (4,) and all(isinstance(edge, Integral) for edge in region):
        top, bottom, left, right = map(int, region)
        if 0 <= top < bottom <= layout.height and 0 <= left < right <= layout.width:
            return part, layout, (top, bottom, left, right)
    raise InputError(
        f"The region {region} is not TOP,BOTTOM,LEFT,RIGHT within the observation, which is "
        f"{layout.height} pixels high and {layout.width} wide."
    )


def _feature_names(frames: Tree, labels: Labels) -> dict[str, list[str]]:
    return {
        part: labels.names_of(part, leaf.shape[1:])
        for part, leaf in named_leaves(frames).items()
        if part not in image_parts(frames)
    }


def _features_with(feature: str, frames: Tree, labels: Labels) -> tuple[str, list[str]]:
    if not (vectors := _feature_names(frames, labels)):
        raise InputError(
            f"{feature!r} is not a region. Give TOP,BOTTOM,LEFT,RIGHT, in whole pixels of the "
            "observation, such as 0,10,20,40."
        )
    require_choice("feature", feature, [name for names in vectors.values() for name in names])
    return next((part, names) for part, names in vectors.items() if feature in names)
