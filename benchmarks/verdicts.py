"""How often the trust panel is right, on agents whose true reasons are known.

    python benchmarks/verdicts.py [--split calibration] [--list]

A map is good if it has 60% of its mass on or beside what the agent uses, and bad if it has under
30% there. Those between are left out. Beside our own maps, each panel gets a true one, a wrong
one and one of noise. The panel's thresholds were set on the calibration split alone.
"""

import argparse
from collections import Counter
from math import inf

import numpy as np
import torch
from scipy.ndimage import maximum_filter
from timing import RUNS, print_header, print_row
from torch import nn

import rlxray
from rlxray.attribution.grids import Grid
from rlxray.attribution.trust.objects import object_masks
from rlxray.demo.tour import PONG_CNN
from rlxray.training.hints import with_hint

CATCH = "rlxray/Catch-v0"
SEEDS = {"calibration": (0, 1), "held-out": (2, 3, 4)}
GOOD, BAD, BESIDE = 0.6, 0.3, 15


class Reads(nn.Module):
    """A random network that is blind outside `seen`."""

    def __init__(self, seen, network):
        super().__init__()
        self.register_buffer("seen", torch.as_tensor(seen, dtype=torch.float32))
        self.network = network

    def forward(self, observations):
        return self.network(observations * self.seen)


def small_cnn(channels, actions):
    layers = [nn.Conv2d(channels, 8, 8, 4), nn.ReLU(), nn.Conv2d(8, 16, 4, 2), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(16 * 81, actions))


def region_readers(seed):
    rng = np.random.default_rng(seed)
    catch = rlxray.wrap(nn.Sequential(nn.Flatten(), nn.Linear(84 * 84, 3)), "q", make_env=CATCH)
    for player, size in ((catch, 24), (rlxray.load_agent(PONG_CNN), 30)):
        frames = rlxray.rollout(player, seed=seed, frames=200, film=False).observations
        frames = frames.transpose(0, 3, 1, 2) if player is catch else frames
        top, left = rng.integers(16, 80 - size), rng.integers(84 - size)
        seen = np.zeros((84, 84), bool)
        seen[top : top + size, left : left + size] = True
        agent = rlxray.wrap(Reads(seen / 255, small_cnn(frames.shape[1], 3)), "logits")
        yield "Reads one region", agent, frames, np.broadcast_to(seen, (len(frames), 84, 84))


def feature_readers(seed):
    rng = np.random.default_rng(seed)
    for width, used in ((8, 2), (24, 5)):
        seen = rng.permutation(width) < used
        layers = nn.Sequential(nn.Linear(width, 32), nn.Tanh(), nn.Linear(32, 4))
        frames = rng.normal(size=(200, width)) + rng.normal(size=(200, 1))
        agent = rlxray.wrap(Reads(seen, layers), "logits")
        yield "Reads some features", agent, frames, np.broadcast_to(seen, frames.shape)


def catch_agent(seed):
    """The distractors affect nothing, and an agent that catches every ball cannot follow them."""
    folder = RUNS / "catch" / f"plain-{seed % 3}"
    options = {"network": "cnn", "seed": seed % 3, "total_steps": 60_000, "stop_at": inf}
    return rlxray.train("rainbow", CATCH, folder, **options).agent


def catchers(seed):
    agent = catch_agent(seed)
    played = rlxray.rollout(agent, seed=100 * seed, frames=200)
    masks = object_masks(played, range(len(played)))
    used = (masks["ball"] > 0) | (masks["paddle"] > 0)
    yield "Catch, with distractors", agent, played.observations, used


def hint_students(seed):
    study = rlxray.hint_study(catch_agent(seed), rounds=2, frames=1000, seed=seed)
    frames = rlxray.rollout(study.hinted, seed=100 * seed, frames=200, film=False).observations
    used = np.zeros((len(frames), 84, 84), bool)
    used[:] = with_hint(np.ones((84, 84), np.uint8), 0, 3) != 1
    yield "The hint student", study.hinted, frames, used


def judged(agent, frames, used, seed):
    """Each map's name, its share on what is used, and its verdict. Then the advised map's share."""
    images, rng = used.ndim == 3, np.random.default_rng(seed)
    near = maximum_filter(used, (1, BESIDE, BESIDE)) if images else used
    rows = {frame.tobytes(): row for row, frame in enumerate(frames)}
    moving = np.abs(frames - np.median(frames, 0))
    moving = moving.sum(1 if frames.shape[1] < 84 else 3) if images else moving

    def planted(values):
        return lambda agent, some, memory: values[[rows[frame.tobytes()] for frame in some]]

    own = {
        "true": planted(moving * used),
        "wrong": planted(moving * ~near),
        "noise": planted(rng.random(used.shape)),
    }
    maps = rlxray.saliency_maps(agent, frames, companions=True, own=own)
    panel, shares = rlxray.trust_panel(agent, frames, own=own, seed=seed), {}
    for name in panel.ranking:
        grid: Grid = maps.by_method[name].grids[""]
        values = (grid.pixels() if images else grid.values).reshape(len(frames), -1)
        shares[name] = (values * near.reshape(len(frames), -1)).sum() / values.sum()
    ours = next(name for name in panel.ranking if name not in own)
    return [(name, shares[name], panel.verdicts[name]) for name in shares], shares[ours]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--split", choices=SEEDS, default="held-out")
    parser.add_argument("--list", action="store_true")
    parser.add_argument("--untrained", action="store_true", help="Leave out what needs training.")
    options, counts, advised = parser.parse_args(), Counter(), []
    sources = (
        region_readers,
        feature_readers,
        *(catchers, hint_students) * (not options.untrained),
    )
    for seed in SEEDS[options.split]:
        torch.manual_seed(seed)
        for kind, agent, frames, used in (case for each in sources for case in each(seed)):
            verdicts, share = judged(agent, frames, used, seed)
            advised.append(share)
            for name, share, verdict in verdicts:
                truth = "good" if share >= GOOD else "bad" if share < BAD else "between"
                counts[kind, truth, verdict.level] += 1
                if options.list:
                    print(f"{kind} {seed} {name} {share:.2f} {verdict.level}: {verdict.text}")
    levels = ("supported", "mixed", "unsupported")
    print_header("Agent", "Map", *map(str.capitalize, levels))
    for kind in dict.fromkeys(kind for kind, _, _ in counts):
        for truth in ("good", "bad"):
            print_row(kind, truth, *(str(counts[kind, truth, level]) for level in levels))
    good = sum(share >= GOOD for share in advised)
    print(f"\nThe first of our own maps was a good one in {good} of {len(advised)} panels.")


if __name__ == "__main__":
    main()
