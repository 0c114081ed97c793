"""`distill`: fit a small network to any agent's choices, with DAgger (Ross et al., 2011)."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rlxray._internal.errors import InputError, require_choice, require_positive
from rlxray._internal.files import PathLike, check_target
from rlxray._internal.privacy import without_secrets
from rlxray._internal.progress import Progress, silent
from rlxray._internal.trees import Array
from rlxray.agents.agent import Agent
from rlxray.agents.output_checks import require_agent
from rlxray.agents.outputs import Outputs
from rlxray.agents.spec import AgentSpec, BuiltinNetwork, ScreenInput
from rlxray.envs.frame_stack import stack_offsets
from rlxray.envs.grey_screens import grey_screen, rendered
from rlxray.envs.make import open_env
from rlxray.loaders.agent_file import read_agent_file, write_agent_file
from rlxray.loaders.agent_file_loader import open_agent_file
from rlxray.loaders.loader import LoadOptions
from rlxray.networks.catalogue import build_network
from rlxray.networks.names import FEEDFORWARD_NETWORKS
from rlxray.rollouts.evaluate import evaluate
from rlxray.rollouts.evaluation import Evaluation
from rlxray.rollouts.runner import Runner, check_seed, open_runner
from rlxray.runs.reader import is_run_folder
from rlxray.training.blur_augmentation import BackgroundBlur
from rlxray.training.cuda_graphs import as_tensor
from rlxray.training.env_specs import count_actions, student_spec
from rlxray.training.inputs import as_input, ready_to_train
from rlxray.training.resume_file import AGENT_FILE, RESUME_FILE

SIZE, STACK = 84, 4
PARALLEL_EPISODES = 16
BATCH, LEARNING_RATE, VALUE_WEIGHT = 64, 5e-4, 0.5
FIRST_ROUND_SHARE = 4
"""The teacher plays this many rounds' worth of frames before the student takes over."""
SAMPLES_PER_FRAME = 12
TEST_FRAMES = 4000
Mark = Callable[[Array, int], Array]
"""From a screen and the teacher's best action there, to the screen that the student is shown."""


@dataclass(frozen=True)
class Distilled:
    """What `distill` returns: the student, and how well it copies its teacher.

    Examples:
        >>> net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(84 * 84, 3))
        >>> teacher = rlxray.wrap(net, "q", make_env="rlxray/Catch-v0")
        >>> done = rlxray.distill(teacher, "student.safetensors", rounds=1, frames=4, episodes=2)
        >>> done.scores.lengths.tolist(), 0 <= done.agreement <= 1
        ([13, 13], True)
    """

    student: Agent
    """The student, as read back from its file."""
    scores: Evaluation
    """The student's scores over whole episodes."""
    agreement: float
    """The share of new states, from its own play, in which it takes the teacher's best action."""
    chance_agreement: float
    """The same for a student that always takes the teacher's commonest choice."""


def distill(
    teacher: Agent,
    path: PathLike,
    network: str = "cnn",
    *,
    rounds: int = 8,
    frames: int = 8000,
    episodes: int = 5,
    seed: int = 0,
    credit: str = "",
    progress: Progress = silent,
) -> Distilled:
    """Train a small network on rendered screens to copy an agent, with DAgger (Ross et al., 2011).

    The teacher plays the first round. In each later one the student plays, and the teacher says
    what it would have done. A student with attention lets you see where such a policy looks.
    The background of each training screen is blurred in random places, so that the student does not
    take a blurred wall for an object.

    Args:
        teacher: An agent with Discrete actions, and an environment that can render.
        path: The `.safetensors` file to write the student to, in float16. Only an earlier student
            is ever replaced.
        network: The student's network: `cnn` or `nature`, or with attention `ife` or
            `cnn-attention`.
        rounds: The number of rounds of play and then fitting.
        frames: The number of steps played in each round. The first has four times as many.
        episodes: The number of episodes on which the finished student is scored.
        seed: Seeds the student's weights, its batches and all play.
        credit: A sentence on where the student comes from, kept in its file. The default names the
            teacher.
        progress: Called as `progress(stage, done, total)` while the work goes on.

    Returns:
        A `Distilled`. Its `.student` sees a stack of 4 grey screens, of shape (4, 84, 84).

    Examples:
        >>> net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(84 * 84, 3))
        >>> teacher = rlxray.wrap(net, "q", make_env="rlxray/Catch-v0")
        >>> done = rlxray.distill(teacher, "student.safetensors", rounds=1, frames=4, episodes=1)
        >>> done.student.spaces[0].shape
        (4, 84, 84)
    """
    require_positive(episodes=episodes)
    require_agent(teacher)
    target = check_target(path, [".safetensors"], teacher.sources)
    _check_replaceable(target)
    with open_env(teacher.make_env) as env:
        env_spec, repeat = student_spec(env)
    student, agreement = fit_student(teacher, network, rounds, frames, seed, progress)
    # The file names the teacher's environment, at the teacher's pace, without its view.
    spec = AgentSpec(
        BuiltinNetwork(network, student.options),
        env_spec,
        ScreenInput("grey-screens", SIZE, STACK, repeat),
        play="greedy",
        credit=without_secrets(credit or f"Distilled from {teacher.name}."),
    )
    write_agent_file(target, spec, student.state_dict(), torch.float16)
    agent = open_agent_file(target, LoadOptions(None if env_spec.id else teacher.make_env))
    return Distilled(agent, evaluate(agent, episodes, seed, progress=progress), *agreement)


def _check_replaceable(target: Path) -> None:
    """Code of the user's may have read its teacher from any file, so only a student is replaced."""
    real = target.resolve()
    trained = real.name in (AGENT_FILE, RESUME_FILE) and real.with_name(RESUME_FILE).exists()
    if trained or (real.parent.name == "checkpoints" and is_run_folder(real.parent.parent)):
        raise InputError(f"{target} belongs to a training. Give the student another name.")
    if real.exists() and real.stat().st_size:
        try:
            is_student = bool(read_agent_file(real)[0].credit)
        except InputError:
            is_student = False
        if not is_student:
            raise InputError(
                f"{target} is there already, and is not an earlier student. Give another name, "
                "or delete it first."
            )


def fit_student(
    teacher: Agent,
    network: str,
    rounds: int,
    frames: int,
    seed: int,
    progress: Progress,
    mark: Mark | None = None,
) -> tuple[Any, tuple[float, float]]:
    """The network, with its agreement on new states and that of one fixed action.

    With `mark`, it learns the teacher's best action and nothing else.
    """
    require_positive(rounds=rounds, frames=frames)
    require_choice("student network", network, FEEDFORWARD_NETWORKS)
    check_seed(seed)
    # Far from the small seeds that scores use.
    seeds = count(1_000_000 * (seed + 1))
    with open_runner(teacher, enumerate(seeds), PARALLEL_EPISODES, only_plays=False) as runner:
        options = {"actions": count_actions(runner.episodes[0].env, "A student"), "stack": STACK}
        torch.default_generator.manual_seed(seed)  # The runner has forked it.
        student = ready_to_train(build_network(network, options), teacher.device)
        return student, _train(student, runner, rounds, frames, mark, progress)


class _Dataset:
    """Screens with the teacher's answers. Each screen is kept once, and stacked by index."""

    def __init__(self, capacity: int, actions: int) -> None:
        self.screens = torch.empty((capacity, SIZE, SIZE), dtype=torch.uint8)
        self.stacks = torch.empty((capacity, STACK), dtype=torch.long)
        self.policy = torch.empty((capacity, actions))
        self.value = torch.zeros(capacity)
        self.count = 0

    def add(self, runner: Runner, outputs: Outputs, mark: Mark | None) -> Tensor:
        """Keep the current step of every game, and return the rows that they went to."""
        width = len(runner.episodes)
        rows = torch.arange(self.count, self.count + width)
        self.policy[rows] = _target_policy(outputs, best_only=bool(mark)).float().cpu()
        for row, episode in zip(rows.tolist(), runner.episodes, strict=True):
            screen = rendered(episode.env)
            screen = mark(screen, int(self.policy[row].argmax())) if mark else screen
            self.screens[row] = torch.from_numpy(grey_screen(screen, SIZE))
        ages = np.array([episode.length for episode in runner.episodes])
        self.stacks[rows] = rows[:, None] - width * torch.from_numpy(stack_offsets(ages, STACK))
        if outputs.value is not None:
            self.value[rows] = outputs.value.float().cpu()
        self.count += width
        return rows

    def inputs(self, rows: Tensor, device: torch.device) -> Tensor:
        return as_input(as_tensor(self.screens.numpy()[self.stacks[rows].numpy()], device))


def _target_policy(outputs: Outputs, best_only: bool) -> Tensor:
    if best_only or outputs.kind == "q":
        return F.one_hot(outputs.masked_actor.argmax(1), outputs.actor.shape[1])
    # Squared probabilities: teachers are nearly indifferent in most states, which drowns the rest.
    return (2 * outputs.masked_actor).softmax(1)


def _train(
    student: nn.Module,
    runner: Runner,
    rounds: int,
    frames: int,
    mark: Mark | None,
    progress: Progress,
) -> tuple[float, float]:
    device, width = runner.agent.device, len(runner.episodes)
    steps = [-(-frames * (1 if later else FIRST_ROUND_SHARE) // width) for later in range(rounds)]
    space: Any = runner.episodes[0].env.action_space
    test_steps = -(-min(frames, TEST_FRAMES) // width)
    dataset = _Dataset((sum(steps) + test_steps) * width, int(space.n))
    updates = -(-frames * SAMPLES_PER_FRAME // BATCH)
    optimiser = torch.optim.Adam(student.parameters(), LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda update: min(1.0, 2 * (1 - update / (rounds * updates)))
    )
    done, total = count(1), sum(steps) + rounds * updates

    def play(by_student: bool) -> Array:
        outputs = runner.forward()
        rows = dataset.add(runner, outputs, mark)
        if by_student:
            actions = student(dataset.inputs(rows, device))[0].argmax(1).numpy(force=True)
        else:
            actions = runner.select_actions(outputs) - space.start
        runner.step(outputs, actions + space.start)
        return actions

    for round_index, round_steps in enumerate(steps):
        for _ in range(round_steps):
            play(by_student=round_index > 0)
            progress("Distilling", next(done), total)
        if round_index == 0:
            mean_frame = dataset.screens[: dataset.count].numpy().mean(0)
            student.get_buffer("mean_frame").copy_(torch.from_numpy(mean_frame))
            blur = BackgroundBlur(dataset.screens[: dataset.count], device)
            value_scale = max(float(dataset.value[: dataset.count].std(correction=0)), 1.0)

        for _ in range(updates):
            rows = torch.randint(dataset.count, (BATCH,))
            with torch.enable_grad():
                logits, value, *_ = student(blur(dataset.inputs(rows, device)))
                loss = F.cross_entropy(logits, dataset.policy[rows].to(device))
                error = (value[:, 0] - dataset.value[rows].to(device)) / value_scale
                optimiser.zero_grad()
                (loss + (0 if mark else VALUE_WEIGHT) * error.square().mean()).backward()
            optimiser.step()
            schedule.step()
            progress("Distilling", next(done), total)

    chosen = np.concatenate([play(by_student=True) for _ in range(test_steps)])
    teacher_actions = dataset.policy[-len(chosen) :].argmax(1).numpy()
    return float(np.mean(chosen == teacher_actions)), float(
        np.bincount(teacher_actions).max() / len(teacher_actions)
    )
