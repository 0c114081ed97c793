"""Many copies of one environment, stepped together, as the trainers see them."""

from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from ale_py.vector_env import AtariVectorEnv

from rlxray._internal.errors import blaming
from rlxray._internal.trees import Array
from rlxray.envs.frame_stack import FrameBuffer
from rlxray.envs.grey_screens import PREPROCESSING
from rlxray.envs.make import MakeEnv, open_env

SIZE, ATARI_SKIP = 84, 4
ATARI_OPTIONS = {"repeat_action_probability", "full_action_space", "frameskip", "obs_type"}


def vector_of(make_env: MakeEnv, preprocessing: str, count: int) -> Any:
    """Each observation is one grey frame. The step after an episode's end only resets."""
    if preprocessing != "atari":
        view = partial(PREPROCESSING[preprocessing], size=SIZE, stack=1, repeat=1)
        return gym.vector.SyncVectorEnv([lambda: view(open_env(make_env))] * count, copy=False)
    with open_env(make_env) as env:
        spec: Any = env.unwrapped.spec
    options = {
        "game": spec.kwargs["game"],
        "repeat_action_probability": spec.kwargs.get("repeat_action_probability", 0.25),
        "full_action_space": spec.kwargs.get("full_action_space", False),
        "frameskip": ATARI_SKIP,
        "reward_clipping": False,
        "use_fire_reset": False,
    }
    threads = min(count, torch.get_num_threads())
    envs = AtariVectorEnv(num_envs=count, num_threads=threads, stack_num=1, **options)
    envs.spec = gym.envs.registration.EnvSpec(spec.id, kwargs=options)
    return envs


class VectorFrameStack(gym.vector.VectorWrapper):
    """The last `stack` frames of each environment. A new episode repeats its first, as in play."""

    def __init__(self, envs: Any, stack: int) -> None:
        super().__init__(envs)
        self.single_observation_space = gym.spaces.Box(0, 255, (stack, SIZE, SIZE), np.uint8)
        self._frames = FrameBuffer(stack, axis=1)

    def reset(self, **options: Any) -> Any:
        frames, info = self.env.reset(**options)
        self._scores = np.zeros(self.num_envs)
        self._over = np.zeros(self.num_envs, bool)
        return self._frames.reset(frames), info

    def step(self, actions: Any) -> Any:
        frames, rewards, terminated, truncated, info = self.env.step(actions)
        stacks = self._frames.push(frames, restarted=self._over)
        self._scores = self._scores * ~self._over + rewards
        self._over = terminated | truncated
        # As RecordEpisodeStatistics would, unless the user has one below a wrapper of their own.
        info = {"episode": {"r": self._scores}} | info
        return stacks, rewards, terminated, truncated, info


class StepResult(NamedTuple):
    """What followed one action in each environment, as arrays or as tensors."""

    rewards: Any
    """Only their signs, on Atari."""
    terminal: Any
    """Nothing after this counts toward the value: the game is over, or a life was lost."""
    over: Any
    """The frame reached is its episode's last."""
    idle: Any
    """The episode was over, and this step only reset. There is nothing to learn from it."""


class TrainingEnvs:
    def __init__(self, envs: Any, atari: bool, seed: int) -> None:
        self._envs, self._atari = envs, atari
        self._first_action = int(envs.single_action_space.start)
        with blaming("The environment failed to reset", "Check that it follows Gymnasium."):
            self.frames, info = envs.reset(seed=seed)
        self._over = np.zeros(envs.num_envs, bool)
        self._lives = info.get("lives")
        self.returns: list[float] = []
        """The true score of each episode so far."""

    def step(self, actions: Array) -> StepResult:
        with blaming("The environment failed in a step", "Check that it follows Gymnasium."):
            self.frames, rewards, terminal, truncated, info = self._envs.step(
                actions + self._first_action
            )
        idle, self._over = self._over, terminal | truncated
        if self._over.any():
            self.returns += info["episode"]["r"][self._over].tolist()
        if self._atari:
            terminal = terminal | ((info["lives"] < self._lives) & ~idle)
            rewards, self._lives = np.sign(rewards), info["lives"]
        return StepResult(rewards.astype(np.float32), terminal, self._over, idle)
