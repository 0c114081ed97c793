"""Saliency speed beside Captum's Occlusion and the formula batched by hand.

    python benchmarks/saliency.py [--frames N] [--device cuda]

Each peer is first tuned over its batch sizes and memory layout. rlxray runs with its defaults,
and its time includes tracing the network.
"""

import argparse
import copy
import itertools
import statistics
from functools import partial

import numpy as np
import torch
from captum.attr import Occlusion
from nature import SEED, nature_agent
from scipy.ndimage import gaussian_filter
from timing import DATA, print_header, print_row, race, seconds

import rlxray

LAYOUTS = (torch.contiguous_format, torch.channels_last)


def blurred(frames):
    return torch.from_numpy(gaussian_filter(frames.cpu().numpy(), 3, axes=(2, 3))).to(frames.device)


def scores(outputs, clean):
    return torch.stack([(outputs[k] - clean[k]).square().sum(1) / 2 for k in (0, 1)], dim=1)


def run(network, layout, frames, memory):
    frames = frames.contiguous(memory_format=layout)
    return network(frames) if memory is None else network(frames, memory)


@torch.no_grad()
def by_hand(network, frames, memory, layout, chunk):
    size = frames.shape[-1]
    distance = torch.arange(size) - torch.arange(0, size, 5)[:, None]
    bell = torch.exp(-(distance**2) / 50) * (distance.abs() <= 20)
    masks = (bell[:, None, :, None] * bell[None, :, None, :]).reshape(-1, 1, size, size)
    masks = masks.to(frames.device)
    changes = blurred(frames) - frames
    buffer = frames.new_empty(chunk, *frames.shape[1:]).contiguous(memory_format=layout)
    maps = []
    for t in range(len(frames)):
        frame, change = (x[t : t + 1].contiguous(memory_format=layout) for x in (frames, changes))
        state = None if memory is None else memory[t : t + 1]
        clean = run(network, layout, frame, state)
        for some in masks.split(chunk):
            batch = torch.addcmul(frame, some, change, out=buffer[: len(some)])
            states = None if state is None else state.expand(len(some), -1)
            maps.append(scores(run(network, layout, batch, states), clean))
    return torch.cat(maps).reshape(len(frames), len(bell), len(bell), 2).cpu().numpy()


@torch.no_grad()
def captum(network, frames, memory, layout, together, per_eval):
    """Both maps in one pass, with as many windows as there are masks."""
    for start in range(0, len(frames), together):
        some = frames[start : start + together]
        state = None if memory is None else memory[start : start + together]
        clean = run(network, layout, some, state)

        def forward(batch, some=some, state=state, clean=clean):
            copies = len(batch) // len(some)
            outputs = run(
                network, layout, batch, None if state is None else state.repeat(copies, 1)
            )
            return scores(outputs, [each.repeat(copies, 1) for each in clean[:2]])

        window = (frames.shape[1], 5, 5)
        Occlusion(forward).attribute(
            some, window, window, blurred(some), perturbations_per_eval=per_eval
        ).cpu()


def tuned(peer, module, frames, memory, settings):
    """`peer` on all the frames, at the settings that were fastest on a few."""
    networks = {layout: copy.deepcopy(module).to(memory_format=layout) for layout in LAYOUTS}

    def job(count, layout, *sizes):
        states = None if memory is None else memory[:count]
        return peer(networks[layout], frames[:count], states, layout, *sizes)

    options = [(layout, *sizes) for layout, sizes in itertools.product(LAYOUTS, settings)]
    finalists = sorted(options, key=lambda o: seconds(partial(job, 8, *o)))[:4]
    times = race([partial(job, 16, *option) for option in finalists], 2)
    return partial(job, len(frames), *finalists[int(np.argmin(times))])


def compare(name, agent, frames, memory):
    on_device = [None if x is None else agent.as_input(x) for x in (frames, memory)]
    sizes = [(1, 32), (1, 64), (1, 150), (1, 289), (4, 8), (4, 16), (4, 32), (8, 8), (8, 16)]
    occlusion = tuned(captum, agent.module, *on_device, sizes)
    hand = tuned(by_hand, agent.module, *on_device, [(16,), (32,), (64,), (100,), (150,), (289,)])
    ours = partial(rlxray.saliency_maps, agent, frames, memory)
    maps, expected = ours(), hand()
    found = np.stack([maps.actor, maps.critic], axis=-1)
    error = (np.abs(found - expected).max((1, 2)) / expected.max((1, 2))).max()
    times = [1000 * t / len(frames) for t in race([occlusion, hand, ours], 3)]
    ratios = [f"{t / times[2]:.1f}×" for t in times[:2]]
    print_row(name, *(f"{t:.1f}" for t in times), *ratios, f"{error:.0e}")
    return times[0] / times[2]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=128)
    parser.add_argument("--device")
    options = parser.parse_args()
    public = f"{DATA}/public_agents.py:"
    agents = {
        "GRU, Pong": rlxray.load_agent(public + "pong_gru"),
        "GRU, Breakout": rlxray.load_agent(public + "breakout_gru"),
        "Small CNN, Breakout": rlxray.load_agent(public + "breakout_cnn"),
        "Nature CNN, Seaquest": nature_agent("Seaquest"),
        "Nature CNN, Space Invaders": nature_agent("SpaceInvaders"),
    }
    columns = ("Captum, ms a frame", "By hand", "rlxray", "vs Captum", "vs by hand", "Error / peak")
    print_header("Network, frames", *columns)
    ratios = {}
    for name, agent in agents.items():
        played = rlxray.rollout(agent, seed=SEED, frames=options.frames * 8, film=False)
        # Stretches of 16 consecutive frames, as a film has, spread over a longer game.
        kept = np.arange(len(played)) % 128 >= 112
        memory = None if played.memory is None else played.memory[kept]
        ratio = compare(name, agent.on(options.device), played.observations[kept], memory)
        ratios.setdefault(name.partition(",")[0], []).append(ratio)
    noise = np.random.default_rng(SEED).integers(256, size=(options.frames, 4, 84, 84), dtype="u1")
    compare("Nature CNN, pure noise (worst case)", agent.on(options.device), noise, None)
    mean = statistics.geometric_mean(map(statistics.geometric_mean, ratios.values()))
    print(f"\nGeometric mean over the three networks, on game frames: {mean:.1f}× Captum")


if __name__ == "__main__":
    main()
