"""`hide_region`: play whole episodes with a region hidden (Atrey et al., 2020)."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from rlxray._internal.errors import InputError, require_choice, require_positive
from rlxray._internal.image_layout import ImageLayout, image_parts
from rlxray._internal.progress import Progress, silent
from rlxray._internal.statistics import mean_with_interval
from rlxray._internal.trees import named_leaves
from rlxray.agents.agent import Agent
from rlxray.agents.features import Features
from rlxray.envs.objects import Box
from rlxray.robustness.ablation import AblationResult
from rlxray.robustness.hiding import TYPICAL_FRAMES, Hidden, Hider
from rlxray.rollouts.evaluate import evaluate
from rlxray.rollouts.runner import MAX_EPISODE_STEPS


def hide_region(
    agent: Agent,
    region: Sequence[int] | str | Sequence[Sequence[int] | str],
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
        region: (top, bottom, left, right) in pixels of the observation, or a feature's name. A
            list of either is hidden together.
        episodes: The number of episodes for each of the three ways. An interval needs 3 or more.
        seed: Episode k is reset with `seed + k`. It also seeds the places of the controls.
        part: The key of the image in a Dict observation. The default is the first image.
        max_steps: The number of steps after which an episode is cut short.
        progress: Called as `progress(stage, done, total)` while the work goes on.

    Returns:
        An `AblationResult`, which `write_report` can show.

    Examples:
        >>> net = torch.nn.Linear(4, 2, bias=False)  # It pushes the way that the pole falls.
        >>> net.weight.data = torch.tensor([[0.0, 0, 0, 0], [0, 0, 1, 1]])
        >>> names = ["position", "speed", "angle", "spin"]
        >>> agent = rlxray.wrap(net, "q", make_env="CartPole-v1", feature_names=names)
        >>> hidden = rlxray.hide_region(agent, "position", episodes=3, max_steps=50)
        >>> hidden.change.value, hidden.matters
        (0.0, False)
    """
    require_positive(episodes=episodes, max_steps=max_steps)
    hider, rng = Hider(agent, seed, max_steps), np.random.default_rng(seed)
    regions = _listed(region)
    choices: Sequence[Sequence[Any]]
    if all(isinstance(each, str) for each in regions):
        choices, masks, overlaps = _features_and_controls(regions, hider.features, episodes, rng)
    else:
        choices, masks, overlaps = _boxes_and_controls(regions, hider, part, episodes, rng)
    clean = evaluate(agent, episodes, seed, max_steps=max_steps, progress=progress)
    hidden, control = hider.returns(
        [masks[0]] * episodes + masks[1:],
        [*range(seed, seed + episodes)] * 2,
        lambda done: progress("Hiding it, and a control", done, 2 * episodes),
    ).reshape(2, -1)
    notes = []
    if hider.never_changed(masks[0]):
        notes.append(
            f"It did not change in {TYPICAL_FRAMES} steps of play, "
            "so holding it still hides nothing."
        )
    if overlaps:
        notes.append("There is no room for a control of its size, so the control overlaps it.")
    if clean.cut.any():
        notes.append(f"Episodes were stopped after {max_steps:,} steps.")
    shown: list[Any] = [each[0] if len(each) == 1 else tuple(each) for each in choices]
    return AblationResult(
        shown[0],
        tuple(shown[1:]),
        clean,
        hidden,
        control,
        mean_with_interval(hidden - clean.returns),
        mean_with_interval(control - clean.returns),
        mean_with_interval(hidden - control),
        tuple(notes),
    )


def _listed(region: Any) -> list[Any]:
    """One name or box stands for a list of one."""
    several = isinstance(region, list | tuple) and len(region) > 0
    return list(region) if several and all(map(np.iterable, region)) else [region]


def _features_and_controls(
    names: Sequence[str], features: Features, count: int, rng: np.random.Generator
) -> tuple[list[list[str]], list[Hidden], bool]:
    """What to hide and then `count` controls, their masks, and whether any control overlaps."""
    if not features.names:
        raise InputError(
            f"{names[0]!r} is not a region. Give TOP,BOTTOM,LEFT,RIGHT, in whole pixels of the "
            "observation, such as 0,10,20,40."
        )
    columns = features.columns(names)
    others = np.setdiff1d(np.arange(len(features.names)), columns)
    controls = [[*rng.permutation(others), *columns][: len(columns)] for _ in range(count)]
    choices = [columns, *controls]
    named = [[features.names[column] for column in each] for each in choices]
    return named, list(map(features.mask, choices)), len(others) < len(columns)


def _boxes_and_controls(
    regions: Sequence[Any], hider: Hider, part: str | None, count: int, rng: np.random.Generator
) -> tuple[list[Sequence[Box]], list[Hidden], bool]:
    checked = [_checked_box(region, hider, part) for region in regions]
    (key, layout, _), boxes = checked[0], [box for _, _, box in checked]
    controls = list(
        zip(*(control_boxes(b, layout.size, count, rng, boxes) for b in boxes), strict=True)
    )

    def mask(some: Sequence[Box]) -> Hidden:
        hidden = np.zeros(layout.shape, bool)
        for top, bottom, left, right in some:
            hidden[:, top:bottom, left:right] = True
        return {key: hidden.reshape(named_leaves(hider.frames)[key].shape[1:])}

    overlaps = any(_overlap(box, other) for box in boxes for each in controls for other in each)
    return [boxes, *controls], [mask(each) for each in (boxes, *controls)], overlaps


def control_boxes(
    box: Box, size: tuple[int, int], count: int, rng: np.random.Generator, avoid: Sequence[Box] = ()
) -> list[Box]:
    """Of the same shape, at random places among those that overlap `box` and `avoid` least."""
    height, width = box[1] - box[0], box[3] - box[2]
    tops, lefts = np.ogrid[: size[0] - height + 1, : size[1] - width + 1]
    overlaps: Any = sum(
        _overlap(each, (tops, tops + height, lefts, lefts + width)) for each in {box, *avoid}
    )
    places = rng.choice(np.argwhere(overlaps == overlaps.min()), count).tolist()
    return [(top, top + height, left, left + width) for top, left in places]


def _overlap(box: Box, other: Any) -> Any:
    down, across = (
        (np.minimum(box[k + 1], other[k + 1]) - np.maximum(box[k], other[k])).clip(0)
        for k in (0, 2)
    )
    return down * across


def _checked_box(region: Any, hider: Hider, part: str | None) -> tuple[str, ImageLayout, Box]:
    if not (images := image_parts(hider.frames)):
        names = ", ".join(hider.features.names[:40])
        raise InputError(f"This agent sees no image. Name a feature: {names}.")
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
