"""Why `evaluate` forks: the same episodes in one process, in threads, on loky and in forks.

    python benchmarks/workers.py

loky's time includes starting its workers, as a command or a first call would pay.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import loky
import torch
from timing import DATA, PUBLIC, print_header, print_row, race

import rlxray

ZOO = DATA / "data" / "sb3-zoo"
AGENTS = {
    "LunarLander": ZOO / "ppo/LunarLander-v2_1",
    "Hopper": ZOO / "ppo/Hopper-v3_1",
    "Pong": f"{PUBLIC}:pong_gru",
}
EPISODES, MAX_STEPS = 10, 300
loaded = cache(rlxray.load_agent)


def play(source, episodes, seed, threads):
    torch.set_num_threads(threads)  # With one thread, evaluate does not fork.
    return rlxray.evaluate(loaded(source), episodes, seed, max_steps=MAX_STEPS).mean


def in_halves(make_pool, source):
    with make_pool(2) as pool:
        half = partial(play, source, EPISODES // 2, threads=1)
        return list(pool.map(half, (0, EPISODES // 2)))


def main():
    print_header("10 episodes", "One process, s", "Threads", "loky", "Forks")
    for name, source in AGENTS.items():
        whole = partial(play, source, EPISODES, 0)
        whole(1)
        alone, forks = race([partial(whole, 1), partial(whole, 2)], 3)
        pools = (ThreadPoolExecutor, loky.ProcessPoolExecutor)
        threads, new = race([partial(in_halves, pool, source) for pool in pools], 3)
        print_row(name, *(f"{time:.2f}" for time in (alone, threads, new, forks)))


if __name__ == "__main__":
    import workers  # loky finds functions by their module, which cannot be __main__.

    workers.main()
