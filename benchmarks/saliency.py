"""Saliency speed beside Captum's Occlusion and the formula batched by hand.

    python benchmarks/saliency.py [--frames N] [--device cuda] [--only NAME]

Each peer is first tuned over its batch sizes and memory layout. rlxray runs with its defaults,
and its time includes tracing the network. On a GPU all run in float32, and the peers get their
frames on the card already.
"""

import argparse
import copy
import itertools
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from captum.attr import Occlusion
from nature import SEED, Impala, nature_agent
from scipy.ndimage import gaussian_filter1d
from timing import PUBLIC, print_header, print_row, race, seconds

import rlxray
from rlxray.agents.devices import full_precision

LAYOUTS = (torch.contiguous_format, torch.channels_last)
SIZES = {
    "cpu": (
        [(1, 8), (1, 32), (1, 64), (1, 150), (1, 289), (4, 8), (4, 32), (8, 8)],
        [(1, 8), (1, 16), (1, 32), (1, 64), (1, 150), (1, 289)],
    ),
    "cuda": ([(64, 17), (128, 8), (128, 34), (128, 73)], [(4, 289), (16, 289), (32, 289)]),
}
"""Frames at a time and masks at a time, for Captum and for the formula by hand."""


@cache
def blur_matrix(size, device):
    return torch.tensor(gaussian_filter1d(np.eye(size, dtype="f"), 3, axis=0), device=device)


def blurred(frames):
    matrix = blur_matrix(frames.shape[-1], frames.device)
    return matrix @ frames @ matrix.T


def scores(outputs, clean):
    return torch.stack([(outputs[k] - clean[k]).square().sum(1) / 2 for k in (0, 1)], dim=1)


def run(network, layout, frames, memory):
    frames = frames.contiguous(memory_format=layout)
    return network(frames) if memory is None else network(frames, memory)


@torch.no_grad()
def by_hand(network, frames, memory, layout, together, chunk):
    size = frames.shape[-1]
    distance = torch.arange(size) - torch.arange(0, size, 5)[:, None]
    bell = torch.exp(-(distance**2) / 50) * (distance.abs() <= 20)
    masks = (bell[:, None, :, None] * bell[None, :, None, :]).reshape(-1, 1, size, size)
    masks = masks.to(frames.device)
    changes = blurred(frames) - frames
    buffer = frames.new_empty(together * chunk, *frames.shape[1:]).contiguous(memory_format=layout)
    maps = []
    for start in range(0, len(frames), together):
        span = slice(start, start + together)
        frame, change = (x[span].contiguous(memory_format=layout) for x in (frames, changes))
        state = None if memory is None else memory[span]
        clean, parts = run(network, layout, frame, state), []
        for some in masks.split(chunk):
            batch = buffer[: len(some) * len(frame)]
            torch.addcmul(frame, some[:, None], change, out=batch.unflatten(0, (len(some), -1)))
            outputs = run(
                network, layout, batch, None if state is None else state.repeat(len(some), 1)
            )
            parts.append(scores(outputs, [each.repeat(len(some), 1) for each in clean[:2]]))
        maps.append(torch.cat(parts).unflatten(0, (len(masks), -1)).transpose(0, 1))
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
    few = 128 if frames.is_cuda else 8
    # The first call at a new size also sets the kernels up.
    trials = 2 if frames.is_cuda else 1
    finalists = sorted(
        options, key=lambda o: min(seconds(partial(job, few, *o)) for _ in range(trials))
    )[:3]
    times = race([partial(job, 2 * few, *option) for option in finalists], 3 - trials)
    return partial(job, len(frames), *finalists[int(np.argmin(times))])


@full_precision()
def compare(name, agent, frames, memory):
    on_device = [None if x is None else agent.as_input(x) for x in (frames, memory)]
    captum_sizes, hand_sizes = SIZES[agent.device.type]
    occlusion = tuned(captum, agent.module, *on_device, captum_sizes)
    hand = tuned(by_hand, agent.module, *on_device, hand_sizes)
    ours = partial(rlxray.saliency_maps, agent, frames, memory)
    maps, expected = ours(), hand()
    found = np.stack([maps.actor, maps.critic], axis=-1)
    error = (np.abs(found - expected).max((1, 2)) / expected.max((1, 2))).max()
    times = [1000 * t / len(frames) for t in race([occlusion, hand, ours], 3)]
    ratios = [f"{t / times[2]:.1f}×" for t in times[:2]]
    print_row(name, *(f"{t:.3g}" for t in times), *ratios, f"{error:.0e}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=128)
    parser.add_argument("--device")
    parser.add_argument("--only", nargs="*", help="Parts of the names of the rows to measure.")
    options = parser.parse_args()
    public = f"{PUBLIC}:"
    agents = {
        "GRU, Pong": rlxray.load_agent(public + "pong_gru"),
        "GRU, Breakout": rlxray.load_agent(public + "breakout_gru"),
        "Small CNN, Breakout": rlxray.load_agent(public + "breakout_cnn"),
        "Nature CNN, Seaquest": nature_agent("Seaquest"),
        "Nature CNN, Space Invaders": nature_agent("SpaceInvaders"),
        "Nature CNN, pure noise (worst case)": nature_agent("SpaceInvaders"),
        "IMPALA, Seaquest": nature_agent("Seaquest", Impala),
        "IMPALA, Breakout": nature_agent("Breakout", Impala),
        "IFE, Pong": rlxray.load_agent(
            Path(rlxray.__file__).parent / "demo" / "pong-ife.safetensors"
        ),
    }
    columns = ("Captum, ms a frame", "By hand", "rlxray", "vs Captum", "vs by hand", "Error / peak")
    print_header("Network, frames", *columns)
    for name, agent in agents.items():
        if not options.only or any(part in name for part in options.only):
            compare(name, agent.on(options.device), *frames_of(name, agent, options.frames))


def frames_of(name, agent, count):
    if "noise" in name:
        return np.random.default_rng(SEED).integers(256, size=(count, 4, 84, 84), dtype="u1"), None
    # Stretches of 16 consecutive frames, as a film has, spread over a longer game.
    period = max(16, 1024 // count * 16)
    played = rlxray.rollout(agent, seed=SEED, frames=count // 16 * period, film=False)
    kept = np.arange(len(played)) % period >= period - 16
    return played.observations[kept], None if played.memory is None else played.memory[kept]


if __name__ == "__main__":
    main()
