"""Where each network's mask lies on Catch.

    python benchmarks/attention.py

It trains with default settings into runs/catch, and reuses what is there. Scores are of 1,000
greedy episodes, and shares of 100.
"""

from timing import RUNS, print_header, print_row

import rlxray
from rlxray.attribution.trust.objects import object_masks, on_objects

CASES = [
    *(("rainbow", "ife", seed) for seed in range(3)),
    ("rainbow", "cnn-attention", 0),
    *(("a3c", network, seed) for network in ("ife", "cnn-attention", "s3ta") for seed in range(2)),
]
THINGS = ("ball", "paddle", "distractors")


def main():
    print_header("Trainer, network, seed", "Steps", "Score", *THINGS, "Ball and paddle")
    for algorithm, network, seed in CASES:
        folder = RUNS / "catch" / f"{algorithm}-{network}-{seed}"
        trained = rlxray.train(algorithm, "rlxray/Catch-v0", folder, network=network, seed=seed)
        score = rlxray.evaluate(trained.agent, 1000).mean
        played = rlxray.rollout(trained.agent, episodes=100)
        attention = rlxray.attention_maps(trained.agent, played.observations, played.memory)
        masks = object_masks(played, range(len(played)))
        drawings = {"": False} if network == "ife" else {" resized": True, " re-centred": False}
        for drawing, resized in drawings.items():
            found = on_objects(attention.grid(resized=resized), masks)
            shares = (f"{found.shares[name]:.1%} ({found.ratios[name]:.1f}×)" for name in THINGS)
            name = f"{algorithm}, {network}{drawing}, {seed}"
            print_row(name, f"{trained.steps:,}", f"{score:.2f}", *shares, f"{found.ratio:.1f}×")


if __name__ == "__main__":
    main()
