"""`unstable_directions`, beside batched autograd followed by `torch.svd_lowrank`.

    python benchmarks/stability.py [--states N] [--memory] [--device cuda]

The peer runs at its best batch size, in the usual memory layout and again in channels-last. Both
sides start from frames in the host's memory, and run in float32.
`--memory` instead measures the peak beyond the observations, on 50,000 Atari states.
"""

import argparse
import copy
import resource
from functools import partial

import numpy as np
import torch
from nature import SEED, nature_agent
from timing import PUBLIC, print_header, print_row, race, seconds

import rlxray
from rlxray.agents.devices import full_precision


def by_autograd(network, layout, batch, frames, memory):
    device = next(network.parameters()).device
    rows = torch.empty(len(frames), frames[0].size, device=device)
    for start in range(0, len(frames), batch):
        span = slice(start, start + batch)
        states = (
            torch.from_numpy(frames[span])
            .to(device)
            .float()
            .to(memory_format=layout)
            .requires_grad_()
        )
        logits = network(
            states, *([] if memory is None else [torch.from_numpy(memory[span]).to(device)])
        )[0]
        loss = torch.nn.functional.cross_entropy(logits, logits.argmax(1), reduction="sum")
        rows[span] = torch.autograd.grad(loss, states)[0].flatten(1)
    _, sizes, vectors = torch.svd_lowrank(rows, q=12)
    return (
        sizes[:8].square().cpu().numpy() / len(rows),
        vectors[:, 0].cpu(),
        rows.norm(dim=1).cpu() ** 2,
        rows,
    )


def tuned(module, layout, frames, memory):
    network = copy.deepcopy(module).to(memory_format=layout).requires_grad_(False)
    on_gpu = next(network.parameters()).is_cuda
    batches = (256, 512, 1024, 2048) if on_gpu else (16, 32, 64, 128, 256)
    jobs = [partial(by_autograd, network, layout, batch) for batch in batches]
    few = frames[: 2 * batches[-1]], None if memory is None else memory[: 2 * batches[-1]]
    times = race([partial(job, *few) for job in jobs], 3)
    return partial(jobs[np.argmin(times)], frames, memory)


@full_precision()
def compare(name, agent, count, device):
    played = rlxray.rollout(agent, seed=SEED, frames=count, film=False)
    agent, given = agent.on(device), (played.observations, played.memory)
    peers = [
        tuned(agent.module, layout, *given)
        for layout in (torch.contiguous_format, torch.channels_last)
    ]
    ours = partial(rlxray.unstable_directions, agent, *given)
    plain, last, own = race([*peers, ours], 5)
    values, _, _, rows = peers[0]()
    exact = torch.linalg.eigvalsh((rows @ rows.T).double()).flip(0)[:8].cpu().numpy() / count
    errors = [
        f"{abs(found - exact).max() / exact[0]:.0e}" for found in (values, ours().eigenvalues)
    ]
    times = [f"{1e3 * time / count:.3g}" for time in (plain, last, own)]
    print_row(name, *times, f"{plain / own:.1f}×", f"{last / own:.1f}×", " / ".join(errors))


def measure_memory(agent):
    frames = np.empty((50_000, 4, 84, 84), np.uint8)
    for start in range(0, len(frames), 1000):
        played = rlxray.rollout(agent, seed=start, frames=1000, film=False)
        frames[start : start + 1000] = played.observations
    del played
    with open("/proc/self/statm") as status:  # noqa: PTH123
        before = int(status.read().split()[1]) * resource.getpagesize()
    time = seconds(partial(rlxray.unstable_directions, agent, frames))
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(
        f"50,000 states: {time:.0f} s, and {(peak - before) / 1e9:.2f} GB beyond the observations"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--states", type=int, default=2000)
    parser.add_argument("--memory", action="store_true")
    parser.add_argument("--device")
    options = parser.parse_args()
    small = rlxray.load_agent(f"{PUBLIC}:breakout_cnn")
    if options.memory:
        return measure_memory(small)
    print_header(
        "Network, states",
        "Peer, ms a state",
        "Channels-last",
        "rlxray",
        "vs peer",
        "vs channels-last",
        "Eigenvalue error, peer / rlxray",
    )
    agents = {
        "GRU, Breakout": rlxray.load_agent(f"{PUBLIC}:breakout_gru"),
        "Small CNN, Breakout": small,
        "Nature CNN, Seaquest": nature_agent("Seaquest"),
    }
    for name, agent in agents.items():
        compare(name, agent, options.states, options.device)


if __name__ == "__main__":
    main()
