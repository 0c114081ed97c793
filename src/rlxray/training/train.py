"""`train`: set a training up or resume it, run it, and leave an agent file."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rlxray.agents.agent import Agent, usable_device
from rlxray.agents.agent_file import Card, agent_from_card, read_agent_file, write_agent_file
from rlxray.envs.describing import is_atari
from rlxray.envs.making import Env, MakeEnv, env_maker, open_env
from rlxray.envs.rebuilding import obstacle
from rlxray.envs.screens import observes_image
from rlxray.errors import blaming
from rlxray.files import PathLike
from rlxray.networks.catalogue import build_network
from rlxray.progress import Progress, silent
from rlxray.recording.recorder import Recorder
from rlxray.training import resuming
from rlxray.training.a3c import train_a3c
from rlxray.training.cards import bare_spec, count_actions
from rlxray.training.games import ATARI_OPTIONS, ATARI_SKIP, SIZE, Games, Stacked, vector_of
from rlxray.training.inputs import ready_to_train
from rlxray.training.rainbow import train_rainbow
from rlxray.training.settings import RainbowSettings, Settings, choose_settings
from rlxray.training.updates import Updates, second_thread
from rlxray.training.workbench import Workbench

TRAINERS: dict[str, Callable[[Workbench, Any], None]] = {
    "rainbow": train_rainbow,
    "a3c": train_a3c,
}
MEAN_FRAME_STEPS = 2000


@dataclass(frozen=True)
class Trained:
    agent: Agent
    """As read back from `path`."""
    path: Path
    steps: int
    first_step: int
    """Above zero if the training was resumed."""
    updates: int
    """Since `first_step`."""
    solved: bool
    """It stopped early, because it reached `stop_at`."""
    recent_return: float | None
    """The mean of the last training episodes, exploration included."""


def train(
    algorithm: str,
    env: str | MakeEnv,
    folder: PathLike,
    *,
    preset: str = "laptop",
    device: str | torch.device | None = None,
    progress: Progress = silent,
    **given: Any,
) -> Trained:
    """Train `rainbow` or `a3c` on pixels, recording into `folder`. Call it again to resume.

    Each other keyword, such as `network`, `seed` or `total_steps`, changes a setting of the preset.
    """
    make_env, folder, device = env_maker(env), Path(folder).expanduser(), usable_device(device)
    with open_env(make_env) as sample:
        given = {"stop_at": sample.spec and sample.spec.reward_threshold, **given}
        settings = choose_settings(algorithm, preset, is_atari(sample), given)
        card = _card(sample, settings)
        described = {"algorithm": algorithm, **_about(sample, card, env), **vars(settings)}
    saved = resuming.load(folder, described)
    path, first_step = folder / resuming.AGENT_FILE, saved.step if saved else 0
    own_env = None if card.environment and not obstacle(card.env_spec) else make_env
    if saved:
        solved = saved.solved and saved.settings["stop_at"] == settings.stop_at
        if solved or first_step >= settings.total_steps:
            # A training that was cut short has none yet, or an earlier one.
            write_agent_file(path, card, saved.weights)
            agent = replace(read_agent_file(path, own_env), name=folder.name)
            return Trained(agent, path, first_step, first_step, 0, solved, None)

    assert card.preprocessing is not None
    with (
        torch.random.fork_rng([device] if device.type == "cuda" else []),
        closing(vector_of(make_env, card.preprocessing, settings.n_envs)) as envs,
    ):
        # Far from the small seeds that scores use, and new after each resumption.
        seed = 1_000_000 + int(np.random.default_rng([settings.seed, first_step]).integers(1 << 30))
        torch.manual_seed(seed)
        network = ready_to_train(build_network(card.network, card.network_options), device)
        optimiser = torch.optim.Adam(
            network.parameters(), settings.learning_rate, eps=settings.adam_epsilon, fused=True
        )
        if saved:
            saved.restore(network, optimiser)
        elif settings.centre:
            network.mean_frame.copy_(_mean_frame(envs, seed))
        with blaming(f"Cannot make {folder}", "Choose a folder that you may write to."):
            folder.mkdir(parents=True, exist_ok=True)
        save = partial(resuming.save, folder, network, optimiser, described)
        save(first_step, solved=False)

        agent = agent_from_card(card, network, folder.name, own_env)
        with (
            Recorder(folder, agent, settings=described, first_step=first_step) as recorder,
            second_thread(device.type == "cpu" and _can_overlap(settings)) as beside,
            torch.no_grad(),
        ):
            watched = recorder.watch(Stacked(envs, settings.stack))
            games = Games(watched, card.preprocessing == "atari", seed)
            updates = Updates(optimiser, settings.max_grad_norm, beside)
            keep = partial(save, solved=False)
            bench = Workbench(agent, updates, games, recorder, settings, first_step, keep, progress)
            try:
                TRAINERS[algorithm](bench, settings)
            except (KeyboardInterrupt, SystemExit):
                keep(bench.step)
                raise
            updates.finish()
        write_agent_file(path, card, network.state_dict())
        save(bench.step, bench.solved)
    agent = replace(read_agent_file(path, own_env), name=folder.name)
    return Trained(
        agent, path, bench.step, first_step, updates.count, bench.solved, bench.recent_return
    )


def _about(env: Env, card: Card, given: str | MakeEnv) -> dict[str, str]:
    """What must stay the same for a training to resume."""
    if card.environment:
        return {
            "environment": card.environment,
            "environment_options": str(card.environment_options),
        }
    name = Path(given).name if isinstance(given, str) else getattr(given, "__name__", "a function")
    return {"environment": f"{name}, which makes {env}"}


def _can_overlap(settings: Settings) -> bool:
    """Noise and PGD draw from torch's generator, and spectral norm writes to the network."""
    draws = isinstance(settings, RainbowSettings) and (settings.noisy or settings.robust)
    return not (draws or settings.full)


def _card(env: Env, settings: Any) -> Card:
    options = {"actions": count_actions(env, "Training"), "size": SIZE}
    head = ("dueling", "atoms", "noisy") if isinstance(settings, RainbowSettings) else ("lstm",)
    options |= {name: getattr(settings, name) for name in ("stack", "contrast", "full", *head)}
    if isinstance(settings, RainbowSettings):
        options["q"] = True
    elif settings.network != "s3ta":
        options["biases"] = False
    spec = bare_spec(env)
    view, repeat = "grey-observations" if observes_image(env) else "grey-screens", 1
    # AtariVectorEnv knows nothing of the user's wrappers, or of other modes of a game.
    if is_atari(env) and spec.id and spec.options.keys() <= ATARI_OPTIONS:
        view, repeat = "atari", ATARI_SKIP
    screens = {"size": SIZE, "stack": settings.stack, "repeat": repeat}
    return Card(
        settings.network,
        options,
        **spec.as_json(),
        preprocessing=view,
        preprocessing_options=screens,
    )


def _mean_frame(envs: Any, seed: int) -> torch.Tensor:
    """Over random play."""
    envs.action_space.seed(seed)
    with blaming("The environment failed", "Check that it follows Gymnasium."):
        envs.reset(seed=seed + envs.num_envs)
        steps = -(-MEAN_FRAME_STEPS // envs.num_envs)
        total = sum(envs.step(envs.action_space.sample())[0].mean((0, 1)) for _ in range(steps))
    return torch.as_tensor(total / steps)
