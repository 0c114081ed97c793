"""`train`: set a training up or resume it, run it, and leave an agent file."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rlxray._internal.errors import blaming
from rlxray._internal.files import PathLike
from rlxray._internal.progress import Progress, silent
from rlxray.agents.agent import Agent
from rlxray.agents.devices import usable_device
from rlxray.agents.spec import AgentSpec, BuiltinNetwork, ScreenInput
from rlxray.envs.grey_screens import observes_image
from rlxray.envs.make import Env, MakeEnv, env_maker, open_env
from rlxray.envs.rebuild import obstacle
from rlxray.envs.spec import EnvSpec, is_atari
from rlxray.loaders.agent_file import write_agent_file
from rlxray.loaders.agent_file_loader import agent_from_spec, open_agent_file
from rlxray.loaders.loader import LoadOptions
from rlxray.networks.catalogue import build_network
from rlxray.networks.names import MASKING_NETWORKS
from rlxray.networks.pixels import sharpening_epsilon
from rlxray.recording.recorder import Recorder
from rlxray.training import resume_file
from rlxray.training.a3c import train_a3c
from rlxray.training.env_specs import bare_spec, count_actions
from rlxray.training.inputs import ready_to_train
from rlxray.training.rainbow import train_rainbow
from rlxray.training.settings import RainbowSettings, Settings, choose_settings
from rlxray.training.trainer import Trainer
from rlxray.training.updates import OverlappedUpdates, update_thread
from rlxray.training.vector_env import (
    ATARI_OPTIONS,
    ATARI_SKIP,
    SIZE,
    TrainingEnvs,
    VectorFrameStack,
    vector_of,
)

TRAINERS: dict[str, Callable[[Trainer, Any], None]] = {
    "rainbow": train_rainbow,
    "a3c": train_a3c,
}
MEAN_FRAME_STEPS = 2000


@dataclass(frozen=True)
class Trained:
    """What `train` returns: the agent, and how far its training went.

    Examples:
        >>> small = {"total_steps": 8, "n_envs": 2, "centre": False, "buffer_size": 100}
        >>> trained = rlxray.train("rainbow", "rlxray/Catch-v0", "run", **small)
        >>> trained.path.name, trained.first_step, trained.solved
        ('agent.safetensors', 0, False)
    """

    agent: Agent
    """The trained agent, as read back from `path`."""
    path: Path
    """The agent file, which `load_agent` opens."""
    steps: int
    """The number of environment steps so far, with those before `first_step`."""
    first_step: int
    """The step at which this call began. It is above zero if the training was resumed."""
    updates: int
    """The number of gradient updates since `first_step`."""
    solved: bool
    """Whether it stopped early, because the return reached `stop_at`."""
    recent_return: float | None
    """The mean return of the last training episodes, exploration included, or None."""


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
    """Train an agent on pixels, by default with attention that can be read, and record the run.

    Calling it again with the same folder resumes the training.

    Args:
        algorithm: `rainbow` or `a3c`.
        env: A Gymnasium id, or a function that makes the environment. It needs Discrete actions.
            The agent sees its image observations, or else its rendered screen.
        folder: The folder for the run, which `open_run` reads, and for the agent file.
        preset: `laptop` for small networks and budgets, or `paper` for those of Pham and Cangelosi
            (2025).
        device: Where to train. The default is the CPU.
        progress: Called as `progress(stage, done, total)` while the work goes on.
        **given: Settings that replace the preset's, such as `network`, `seed`, `total_steps` or
            `stop_at`. docs/training.md lists them all.

    Returns:
        A `Trained`, whose `.agent` is ready for any analysis.

    Examples:
        >>> small = {"total_steps": 8, "n_envs": 2, "centre": False, "buffer_size": 100}
        >>> agent = rlxray.train("rainbow", "rlxray/Catch-v0", "run", **small).agent
        >>> rlxray.attention_maps(agent, rlxray.rollout(agent, frames=2)).weights.shape
        (2, 1, 14, 14)
    """
    make_env, folder, device = env_maker(env), Path(folder).expanduser(), usable_device(device)
    with open_env(make_env) as sample:
        given = {"stop_at": sample.spec and sample.spec.reward_threshold, **given}
        settings = choose_settings(algorithm, preset, is_atari(sample), given)
        builtin, env_spec, screens = _spec_parts(sample, settings)
        described: dict[str, Any] = {
            "algorithm": algorithm,
            **_environment_settings(sample, env_spec, env),
            **vars(settings),
        }
    saved = resume_file.load(folder, described)
    if "neck_epsilon" in builtin.options:
        if saved:
            builtin = replace(
                builtin, options={**builtin.options, "neck_epsilon": saved.neck_epsilon}
            )
        described["neck_epsilon"] = builtin.options["neck_epsilon"]
    spec = AgentSpec(builtin, env_spec, screens)
    path, first_step = folder / resume_file.AGENT_FILE, saved.step if saved else 0
    own_env = None if env_spec.id and not obstacle(env_spec) else make_env
    if saved:
        solved = saved.solved and saved.settings["stop_at"] == settings.stop_at
        if solved or first_step >= settings.total_steps:
            # A training that was cut short has none yet, or an earlier one.
            write_agent_file(path, spec, saved.weights)
            agent = replace(open_agent_file(path, LoadOptions(own_env)), name=folder.name)
            return Trained(agent, path, first_step, first_step, 0, solved, None)

    with (
        torch.random.fork_rng([device] if device.type == "cuda" else []),
        closing(vector_of(make_env, screens.kind, settings.n_envs)) as envs,
    ):
        # Far from the small seeds that scores use, and new after each resumption.
        seed = 1_000_000 + int(np.random.default_rng([settings.seed, first_step]).integers(1 << 30))
        torch.manual_seed(seed)
        network = ready_to_train(build_network(builtin.name, dict(builtin.options)), device)
        optimiser = torch.optim.Adam(
            network.parameters(), settings.learning_rate, eps=settings.adam_epsilon, fused=True
        )
        if saved:
            saved.restore(network, optimiser)
        elif settings.centre:
            network.mean_frame.copy_(_mean_frame(envs, seed))
        with blaming(f"Cannot make {folder}", "Choose a folder that you may write to."):
            folder.mkdir(parents=True, exist_ok=True)
        save = partial(resume_file.save, folder, network, optimiser, described)
        save(first_step, solved=False)

        agent = agent_from_spec(spec, network, folder.name, own_env)
        with (
            Recorder(folder, agent, settings=described, first_step=first_step) as recorder,
            update_thread(device, _can_overlap(settings)) as executor,
            torch.no_grad(),
        ):
            watched = recorder.watch(VectorFrameStack(envs, settings.stack))
            training_envs = TrainingEnvs(watched, screens.kind == "atari", seed)
            updates = OverlappedUpdates(optimiser, settings.max_grad_norm, executor)
            keep = partial(save, solved=False)
            trainer = Trainer(
                agent, updates, training_envs, recorder, settings, first_step, keep, progress
            )
            try:
                TRAINERS[algorithm](trainer, settings)
            except (KeyboardInterrupt, SystemExit):
                keep(trainer.step)
                raise
            updates.finish()
        write_agent_file(path, spec, network.state_dict())
        save(trainer.step, trainer.solved)
    agent = replace(open_agent_file(path, LoadOptions(own_env)), name=folder.name)
    return Trained(
        agent, path, trainer.step, first_step, updates.count, trainer.solved, trainer.recent_return
    )


def _environment_settings(env: Env, spec: EnvSpec, given: str | MakeEnv) -> dict[str, str]:
    """What must stay the same for a training to resume."""
    if spec.id:
        return {
            "environment": spec.id,
            "environment_options": str(spec.as_json()["environment_options"]),
        }
    name = Path(given).name if isinstance(given, str) else getattr(given, "__name__", "a function")
    return {"environment": f"{name}, which makes {env}"}


def _can_overlap(settings: Settings) -> bool:
    """Noise and PGD draw from torch's generator, and spectral norm writes to the network."""
    draws = isinstance(settings, RainbowSettings) and (settings.noisy or settings.robust)
    return not (draws or settings.full)


def _spec_parts(env: Env, settings: Any) -> tuple[BuiltinNetwork, EnvSpec, ScreenInput]:
    options: dict[str, Any] = {"actions": count_actions(env, "Training"), "size": SIZE}
    head = ("dueling", "atoms", "noisy") if isinstance(settings, RainbowSettings) else ("lstm",)
    options |= {name: getattr(settings, name) for name in ("stack", "contrast", "full", *head)}
    if isinstance(settings, RainbowSettings):
        options["q"] = True
    elif settings.network != "s3ta":
        options["biases"] = False
        if settings.network in MASKING_NETWORKS:
            options["neck_epsilon"] = sharpening_epsilon(settings.contrast)
    env_spec = bare_spec(env).as_stored()
    view, repeat = "grey-observations" if observes_image(env) else "grey-screens", 1
    # AtariVectorEnv knows nothing of the user's wrappers, or of other modes of a game.
    if env_spec.is_atari and env_spec.options.keys() <= ATARI_OPTIONS:
        view, repeat = "atari", ATARI_SKIP
    return (
        BuiltinNetwork(settings.network, options),
        env_spec,
        ScreenInput(view, SIZE, settings.stack, repeat),
    )


def _mean_frame(envs: Any, seed: int) -> torch.Tensor:
    """Over random play."""
    envs.action_space.seed(seed)
    with blaming("The environment failed", "Check that it follows Gymnasium."):
        envs.reset(seed=seed + envs.num_envs)
        steps = -(-MEAN_FRAME_STEPS // envs.num_envs)
        total = sum(envs.step(envs.action_space.sample())[0].mean((0, 1)) for _ in range(steps))
    return torch.as_tensor(total / steps)
