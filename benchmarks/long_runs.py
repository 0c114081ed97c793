"""Disk, memory and report time of runs of one and ten million steps.

    python benchmarks/long_runs.py

The real Recorder and a real network are used. To finish in minutes, the 64 environments replay a
tape of real play, and the network takes one small update every 1,024 steps. The Atari network is
the Nature CNN on Breakout's frames. CartPole's random episodes are short, so it has the most rows.
"""

import resource
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import ale_py
import gymnasium as gym
import torch
from timing import print_header, print_row, race
from torch import nn

import rlxray

ENVS, TAPE = 64, 200
gym.register_envs(ale_py)


class Taped(gym.vector.VectorWrapper):
    def __init__(self, envs):
        super().__init__(envs)
        envs.reset(seed=0)
        self.tape, self.place = [envs.step(envs.action_space.sample()) for _ in range(TAPE)], 0

    def step(self, actions):
        self.place += 1
        return self.tape[self.place % TAPE]


def network(atari):
    if not atari:
        return nn.Sequential(
            nn.Linear(4, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 2)
        )
    layers = [nn.Conv2d(4, 32, 8, 4), nn.Conv2d(32, 64, 4, 2), nn.Conv2d(64, 64, 3)]
    front = [part for layer in layers for part in (layer, nn.ReLU())]
    return nn.Sequential(*front, nn.Flatten(), nn.Linear(3136, 512), nn.ReLU(), nn.Linear(512, 4))


def record(folder, atari, steps):
    """Returns the peak memory in MB."""
    made = ("ALE/Breakout-v5", {"reward_clipping": False}) if atari else ("CartPole-v1", {})
    envs, module = Taped(gym.make_vec(made[0], ENVS, **made[1])), network(atari)
    optimiser, actions = torch.optim.SGD(module.parameters(), 1e-6), envs.action_space.sample()
    with rlxray.Recorder(folder, module, "q") as recorder:
        envs = recorder.watch(envs)
        for step in range(steps // ENVS):
            batch = envs.step(actions)[0][:2]
            if step % 16 == 0:
                loss = module(torch.tensor(batch).float()).square().mean()
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                recorder.log(loss=loss, batch=batch)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def main():
    print_header(
        "Run", "Episodes", "Folder, MB", "Peak memory, MB", "`rlxray report`, s", "Page, MB"
    )
    for atari in (False, True):
        for steps in (1_000_000, 10_000_000):
            with tempfile.TemporaryDirectory() as place, ProcessPoolExecutor(1) as fresh:
                folder, page = Path(place, "run"), Path(place, "run.html")
                memory = fresh.submit(record, folder, atari, steps).result()
                words = [sys.executable, "-m", "rlxray", "report", folder, "-o", page]
                (time,) = race([partial(subprocess.run, words, capture_output=True, check=True)], 3)
                print_row(
                    f"{'Atari' if atari else 'CartPole'}, {steps // 10**6}M steps",
                    f"{len(rlxray.open_run(folder).episodes):,}",
                    f"{sum(file.stat().st_size for file in folder.rglob('*')) / 1e6:.0f}",
                    f"{memory:,.0f}",
                    f"{time:.1f}",
                    f"{page.stat().st_size / 1e6:.1f}",
                )


if __name__ == "__main__":
    main()
