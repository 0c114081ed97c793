"""`rlxray train` beside SB3's DQN and A2C, in steps a second once learning has begun.

    python benchmarks/training.py [--seconds N] [--paper DEVICE]

Both sides have the same network, number of environments, batch and replay ratio. rlxray also
records the run, and its double DQN needs one forward pass more than SB3's plain one. `--paper`
instead times rlxray alone with the IFE paper's preset, which SB3 has nothing like.
"""

import argparse
import time
from contextlib import suppress
from tempfile import TemporaryDirectory

from stable_baselines3 import A2C, DQN
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecFrameStack
from timing import print_header, print_row

import rlxray
from rlxray.networks.encoders import build_encoder
from rlxray.training.settings import PLAIN

PONG, CATCH = "PongNoFrameskip-v4", "rlxray/Catch-v0"
ENVS, STACK, WARM_UP = 16, 4, 800


class Enough(BaseException):
    pass


class Stopwatch:
    def __init__(self, seconds, warm_up=WARM_UP):
        self.seconds, self.warm_up, self.start = seconds, warm_up, None

    def hear(self, stage, step, total):
        self(step)

    def __call__(self, step):
        if self.start is None and step >= self.warm_up:
            self.start = time.perf_counter(), step
        elif self.start and (spent := time.perf_counter() - self.start[0]) > self.seconds:
            self.rate = (step - self.start[1]) / spent
            raise Enough
        return True


class Encoder(BaseFeaturesExtractor):
    """Our encoder, put into SB3 as its docs show."""

    def __init__(self, space, name):
        encoder = build_encoder(name, STACK, 84, full=False, biases=True)
        super().__init__(space, encoder.features)
        self.encoder = encoder

    def forward(self, frames):
        encoded = self.encoder(frames)
        return encoded[0] if isinstance(encoded, tuple) else encoded


def theirs(algorithm, game, network, watch, batch=None, every=None):
    envs = VecFrameStack((make_atari_env if game == PONG else make_vec_env)(game, ENVS), STACK)
    policy = {"net_arch": [128] if network == "ife" else []}
    if network != "nature":
        policy |= {
            "features_extractor_class": Encoder,
            "features_extractor_kwargs": {"name": network},
        }
    if algorithm == "a3c":
        model = A2C("CnnPolicy", envs, n_steps=5, policy_kwargs=policy)
    else:
        options = {"buffer_size": 20_000, "learning_starts": WARM_UP // 2, "train_freq": 1}
        options |= {"batch_size": batch, "gradient_steps": ENVS // every}
        model = DQN("CnnPolicy", envs, exploration_fraction=1e-9, policy_kwargs=policy, **options)
    model.learn(10**8, lambda *_: watch(model.num_timesteps))


def ours(algorithm, game, network, watch, batch=None, every=None):
    options = {"lstm": 0, "rollout": 5}
    if algorithm == "rainbow":
        options = PLAIN | {"buffer_size": 20_000, "learning_starts": WARM_UP // 2}
        options |= {"batch_size": batch, "train_every": every, "exploration_steps": 1}
    with TemporaryDirectory() as folder:
        options |= {"network": network, "stack": STACK, "centre": False}
        rlxray.train(algorithm, game, folder, progress=watch.hear, **options)


CASES = [
    ("rainbow", PONG, "nature", 32, 4),
    ("rainbow", PONG, "cnn", 64, 16),
    ("rainbow", PONG, "ife", 64, 16),
    ("rainbow", CATCH, "ife", 64, 16),
    ("a3c", PONG, "nature"),
    ("a3c", PONG, "cnn"),
    ("a3c", PONG, "ife"),
    ("a3c", CATCH, "ife"),
]


def paper_preset(device, seconds):
    print_header("Trainer, on Breakout", "Steps a second")
    warm = {"learning_starts": WARM_UP // 2, "exploration_steps": 1}
    for algorithm, options in ("rainbow", warm), ("a3c", {}):
        watch = Stopwatch(seconds, warm_up=25 * WARM_UP)
        with TemporaryDirectory() as folder, suppress(Enough):
            options |= {"preset": "paper", "device": device, "progress": watch.hear}
            rlxray.train(algorithm, "BreakoutNoFrameskip-v4", folder, **options)
        print_row(algorithm, f"{watch.rate:,.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=6)
    parser.add_argument("--paper", metavar="DEVICE")
    options = parser.parse_args()
    seconds = options.seconds
    if options.paper:
        return paper_preset(options.paper, seconds)
    rlxray.train  # noqa: B018 (importing it registers the Atari games)
    print_header("Trainer, game, network", "SB3, steps a second", "rlxray", "Ratio")
    for algorithm, game, network, *replay in CASES:
        slow, quick = watches = Stopwatch(seconds), Stopwatch(seconds)
        for side, watch in zip((theirs, ours), watches, strict=True):
            with suppress(Enough):
                side(algorithm, game, network, watch, *replay)
        name = f"{algorithm}, {'Pong' if game == PONG else 'Catch'}, {network}"
        name += ", {} every {}".format(*replay) if replay else ""
        print_row(name, f"{slow.rate:,.0f}", f"{quick.rate:,.0f}", f"{quick.rate / slow.rate:.1f}×")


if __name__ == "__main__":
    main()
