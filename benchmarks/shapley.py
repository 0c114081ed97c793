"""`shapley_values` beside shap's explainers, at the same error.

    python benchmarks/shapley.py

Each explains 20 states against 50 reference states. The error is the root mean square distance
from the true values, over their own root mean square. Beyond 12 features, the true values are the
estimate at a budget of 50,000 orders. shap gets the bare network, and each of its budgets in turn.
"""

import logging
import time

import numpy as np
import shap
import torch
from timing import print_header, print_row
from torch import nn

import rlxray

STATES, REFERENCE, SEED = 20, 50, 7


def timed(work):
    times = []
    while len(times) < 3 and sum(times) < 3:
        start, result = time.perf_counter(), work()
        times.append(time.perf_counter() - start)
    return min(times), result


def compare(features, width):
    torch.manual_seed(SEED)
    layers = [nn.Linear(features, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh()]
    network = nn.Sequential(*layers, nn.Linear(width, 2)).requires_grad_(False)
    for weight in network.parameters():
        weight *= 3  # As nonlinear as a trained policy.
    agent, rng = rlxray.wrap(network, "logits"), np.random.default_rng(SEED)
    states, usual = (rng.normal(size=(n, features)).astype(np.float32) for n in (STATES, REFERENCE))

    def ours(permutations, seed=0):
        options = {"action": 0, "versus": 1, "permutations": permutations, "seed": seed}
        return rlxray.shapley_values(agent, states, reference=usual, **options).values

    def lead(rows):
        logits = network(torch.as_tensor(rows, dtype=torch.float32))
        return (logits[:, 0] - logits[:, 1]).numpy()

    truth = ours(None if features <= 12 else 50_000, seed=1)

    def error(values):
        return np.sqrt(np.mean((values - truth) ** 2) / np.mean(truth**2))

    masker = shap.maskers.Independent(usual, max_samples=REFERENCE)
    peers = {
        "KernelExplainer": lambda n: shap.KernelExplainer(lead, usual).shap_values(
            states, nsamples=n, l1_reg=False, silent=True
        ),
        "PermutationExplainer": lambda n: (
            shap.PermutationExplainer(lead, masker, seed=0)(states, max_evals=n, silent=True).values
        ),
    }
    for permutations in [None] * (features <= 12) + [512]:
        seconds, values = timed(lambda: ours(permutations))  # noqa: B023
        for name, peer in peers.items():
            if permutations is None and name == "PermutationExplainer":
                continue  # It is never exact.
            budget = 8 * features
            while (excess := error(peer(budget)) / max(error(values), 1e-4)) > 1:
                budget = int(budget * np.clip(excess, 1.1, 2))
            theirs, found = timed(lambda: peer(budget))  # noqa: B023
            errors = (f"{error(each):.1%}" for each in (values, found))
            times = f"{seconds:.3f}", f"{theirs:.3f}", f"{theirs / seconds:.1f}×"
            print_row(f"{features}, {permutations or 'exact'}", name, *errors, *times)


def main():
    logging.disable(logging.WARNING)
    print_header(
        "Features, orders", "Peer", "Error", "Its error", "Seconds", "Its seconds", "Ratio"
    )
    for features, width in ((8, 64), (17, 256)):
        compare(features, width)


if __name__ == "__main__":
    main()
