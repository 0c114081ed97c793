"""`rollout`: play an agent and keep everything that it saw and did."""

from collections import defaultdict
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from rlxray._internal.errors import InputError, blaming, require_positive
from rlxray._internal.progress import Progress, silent
from rlxray._internal.trees import map_leaves, over_time, stack
from rlxray.agents.agent import Agent
from rlxray.agents.decision_log import DecisionLog
from rlxray.agents.outputs import as_array
from rlxray.envs.camera import Camera
from rlxray.envs.make import Env
from rlxray.envs.objects import FindObjects, checked_marks, known_objects
from rlxray.envs.reward_terms import terms_of_steps
from rlxray.envs.step_info import ending_of, numbers_in
from rlxray.rollouts.play_labels import labels_in
from rlxray.rollouts.rollout import Rollout
from rlxray.rollouts.runner import MAX_EPISODE_STEPS, check_seed, open_runner


def rollout(
    agent: Agent,
    episodes: int | None = None,
    seed: int = 0,
    *,
    frames: int | None = None,
    skip: int = 0,
    film: bool = True,
    objects: FindObjects | None = None,
    max_steps: int = MAX_EPISODE_STEPS,
    progress: Progress = silent,
) -> Rollout:
    """Play an agent, and keep everything that it saw and did.

    Play stops when `episodes` have ended or `frames` steps are kept, whichever comes first. With
    neither, it plays one episode.

    Args:
        agent: The agent, from `wrap` or `load_agent`. It needs an environment.
        episodes: The most episodes to play.
        seed: Episode k is reset with `seed + k`.
        frames: The most steps to keep.
        skip: The number of steps to play at the start without keeping them.
        film: Whether to keep the rendered screens, which reports show.
        objects: A function from the environment to a dict that gives each object's place on the
            screen: a box (top, bottom, left, right), a list of boxes, a mask or None. `trust_panel`
            uses it. Filmed play finds them by itself in Pong, in Breakout and in an environment
            with an `object_masks()` method, such as Catch.
        max_steps: The number of steps after which an episode is cut short.
        progress: Called as `progress(stage, done, total)` while the work goes on.

    Returns:
        A `Rollout` with one row for each kept step, for any analysis or for `write_report`.

    Examples:
        >>> agent = rlxray.wrap(torch.nn.Linear(4, 2), "q", make_env="CartPole-v1")
        >>> played = rlxray.rollout(agent, frames=20, film=False)
        >>> played.observations.shape, played.actions.shape, played.decisions.policy.shape
        ((20, 4), (20,), (20, 2))
    """
    require_positive(episodes=episodes, frames=frames, max_steps=max_steps)
    check_seed(seed)
    episodes = episodes or (None if frames else 1)
    seeds = range(seed, seed + episodes) if episodes else count(seed)
    kept: dict[str, list[Any]] = defaultdict(list)
    log = DecisionLog()

    with open_runner(agent, enumerate(seeds), max_steps=max_steps) as runner:
        labels = labels_in(runner)
        space: Any = runner.episodes[0].env.action_space
        camera = Camera(runner.episodes[0].env, agent.crop) if film else None
        objects = objects or (known_objects(runner.episodes[0].env) if film else None)
        for played in count():
            if not runner.episodes or played - skip == frames:
                break
            current = runner.episodes[0]
            outputs = runner.forward()
            actions = runner.select_actions(outputs)
            if played >= skip:
                log.add(outputs)
                # Copies, since an environment may reuse its arrays.
                kept["observations"].append(map_leaves(np.array, current.observation))
                kept["memory"].append(map_leaves(lambda m: as_array(m[0]).copy(), runner.memory))
                kept["actions"].append(actions[0])
                kept["episode"].append(current.seed - seed)
                kept["step"].append(current.length)
                if camera:
                    camera.shoot()
                if objects:
                    kept["objects"].append(_objects_now(objects, current.env))
            finished = bool(runner.step(outputs, actions)) and not current.cut
            if played >= skip:
                kept["rewards"].append(current.reward)
                kept["scores"].append(current.score)
                kept["entries"].append(dict(numbers_in(current.info)))
                kept["endings"].append(ending_of(current.info, current.terminated, {}) * finished)
            if frames:
                progress("Playing", played + 1, skip + frames)
            elif episodes:
                progress("Playing", current.seed - seed + finished, episodes)
    if not kept:
        raise InputError(f"Play ended within the {skip} skipped steps. Skip fewer.")

    actions, episode, scores = (np.array(kept[name]) for name in ("actions", "episode", "scores"))
    rewards = np.array(kept["rewards"])
    sizes = runner.selector.sizes
    chosen = np.empty((len(actions), 0), int)
    if sizes:
        chosen = (actions - space.start).reshape(len(actions), -1) + np.cumsum((0, *sizes[:-1]))
    if camera and camera.trouble:
        labels = replace(labels, notes=(*labels.notes, camera.trouble))
    return Rollout(
        observations=over_time(stack(kept["observations"])),
        memory=over_time(stack(kept["memory"])),
        actions=actions,
        action_indices=chosen,
        rewards=rewards,
        episode=episode,
        step=np.array(kept["step"]),
        returns_so_far=scores,
        returns=scores[np.diff(episode, append=-1) != 0],
        finished=finished,
        decisions=log.decisions(sizes),
        screens=camera.finish() if camera and not camera.trouble else None,
        labels=labels,
        objects=kept.get("objects"),
        reward_terms=terms_of_steps(kept["entries"], rewards, np.array(kept["endings"])).values,
    )


def _objects_now(objects: FindObjects, env: Env) -> dict[str, Any]:
    with blaming(
        "The function for objects failed", "It takes the environment, and returns a dict of boxes."
    ):
        return {str(name): checked_marks(name, found) for name, found in objects(env).items()}
