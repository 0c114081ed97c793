"""What recording costs SB3's training, beside logging the same histograms to TensorBoard.

    python benchmarks/recording.py [--steps N] [--repeats N]

Whole trainings differ by more than 1% from run to run, so two figures are given: the time spent
inside the recording code (on any thread) as a share of the rest, and the change in wall time.
"""

import argparse
import statistics
import tempfile
import time
from functools import partial, wraps
from threading import get_ident

import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import BaseCallback
from timing import print_header, print_row, seconds
from torch.utils.tensorboard import SummaryWriter

import rlxray
from rlxray.recording.fault_guard import FaultGuard


class Stopwatch:
    total = 0.0

    def around(self, function):
        main_thread = get_ident()

        @wraps(function)
        def timed(*arguments, **options):
            # The flushing thread spends most of its wall time waiting for the interpreter's lock.
            clock = time.perf_counter if get_ident() == main_thread else time.thread_time
            start = clock()
            try:
                return function(*arguments, **options)
            finally:
                self.total += clock() - start

        return timed


class Histograms(BaseCallback):
    """Weights, biases, updates, gradients and activations, at the steps of rlxray's snapshots."""

    def __init__(self, folder, steps, watch):
        super().__init__()
        self.writer, self.steps = SummaryWriter(folder), sorted(steps, reverse=True)
        self.log = watch.around(self.log)
        self.before = {}
        self.states = torch.randn(128, 4)

    def _on_step(self):
        while self.steps and self.num_timesteps >= self.steps[-1] - 1:
            self.log(self.steps.pop())
        return True

    def log(self, step):
        network = getattr(self.model.policy, "q_net", self.model.policy)
        for name, weight in network.named_parameters():
            self.writer.add_histogram(name, weight, step)
            if name in self.before:
                self.writer.add_histogram(f"{name}.update", weight - self.before[name], step)
            self.before[name] = weight.detach().clone()
            if weight.grad is not None:
                self.writer.add_histogram(f"{name}.grad", weight.grad, step)
        hooks = [
            layer.register_forward_hook(
                lambda _, __, y, n=name: self.writer.add_histogram(n, y, step)
            )
            for name, layer in network.named_modules()
            if isinstance(layer, torch.nn.Tanh | torch.nn.ReLU)
        ]
        with torch.no_grad():
            network(self.states)
        for hook in hooks:
            hook.remove()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    ours, theirs = Stopwatch(), Stopwatch()
    # Every way into rlxray: its callback, its optimiser hooks, its buffer spy and its thread.
    entries = {
        rlxray.sb3.Callback: "_on_training_start _on_step _on_rollout_start _on_rollout_end "
        "_on_training_end _sampled _dumped",
        FaultGuard: "_before_update _after_update flush",
    }
    for owner, names in entries.items():
        for name in names.split():
            setattr(owner, name, ours.around(getattr(owner, name)))
    PPO("MlpPolicy", "CartPole-v1").learn(1, rlxray.sb3.Callback(tempfile.mkdtemp()))  # Imports.

    print_header("CartPole", "Alone, s", "In rlxray", "In TensorBoard", "Wall time with rlxray")
    for algorithm in (PPO, DQN):

        def train(callback=None, algorithm=algorithm):
            model = algorithm("MlpPolicy", "CartPole-v1", seed=0)
            return seconds(partial(model.learn, options.steps, callback))

        rows = []
        for _ in range(options.repeats):
            with tempfile.TemporaryDirectory() as folder:
                ours.total = theirs.total = 0.0
                alone, recorded = train(), train(rlxray.sb3.Callback(f"{folder}/run"))
                share = ours.total / (recorded - ours.total)
                steps = set(rlxray.open_run(f"{folder}/run").layers["step"].to_pylist())
                logged = train(Histograms(f"{folder}/board", steps, theirs))
                rows.append(
                    (alone, share, theirs.total / (logged - theirs.total), recorded / alone - 1)
                )
        alone, share, peer, wall = map(statistics.median, zip(*rows, strict=True))
        print_row(algorithm.__name__, f"{alone:.1f}", f"{share:.1%}", f"{peer:.1%}", f"{wall:+.1%}")


if __name__ == "__main__":
    main()
