"""Plain against robust training of the small CNN on Catch, for 60,000 steps and three seeds each.

    python benchmarks/robust.py

It trains into runs/catch, and reuses what is there. Each cell is the mean over the seeds, with the
least and the greatest.
"""

from math import inf

import numpy as np
from timing import RUNS, print_header, print_row

import rlxray
from rlxray.robustness.attacks.attack import Attacker
from rlxray.robustness.curves import Condition
from rlxray.robustness.stress_trials import play_trials

LOSSES, SEEDS, RADII, EPISODES = ("plain", "sa", "radial"), (0, 1, 2), (1, 4), 100


def trained(loss, seed):
    return rlxray.train(
        "rainbow",
        "rlxray/Catch-v0",
        RUNS / "catch" / f"{loss}-{seed}",
        network="cnn",
        seed=seed,
        robust=None if loss == "plain" else loss,
        total_steps=60_000,
        stop_at=inf,
    ).agent


def measures(agent, weak, plain):
    """`plain` holds the directions of plain agents of other seeds."""
    conditions = [Condition("pgd", radius / 255) for radius in RADII]
    attacker, states = Attacker(agent, weak.observations), weak.observations
    trials = play_trials(
        attacker, states, weak.vector, conditions, range(EPISODES), 100, lambda _: None
    )
    energy = np.sort(np.square(weak.vector))[::-1].cumsum()
    power, norms = np.square(weak.fourier[""].magnitude), np.sqrt(weak.trace)
    return {
        "Return": rlxray.evaluate(agent, EPISODES).mean,
        **{
            f"Return under PGD {r}/255": t.score.value
            for r, t in zip(RADII, trials.values(), strict=True)
        },
        "Λ on other plain seeds": np.mean([other.quotient(weak) for other in plain]),
        "Pixels that hold 90% of G, in %": 100 * np.mean(energy < 0.9),
        "Spectral flatness of G": np.exp(np.log(power.clip(1e-30)).mean()) / power.mean(),
        "Variance of ‖g‖, over its squared mean": norms.var() / norms.mean() ** 2,
        "Mean ‖g‖, in thousandths": 1000 * norms.mean(),
    }


def main():
    agents = {(loss, seed): trained(loss, seed) for loss in LOSSES for seed in SEEDS}
    weak = {
        case: rlxray.unstable_directions(agent, rlxray.rollout(agent, EPISODES, film=False))
        for case, agent in agents.items()
    }
    found = {
        (loss, seed): measures(
            agent, weak[loss, seed], [weak["plain", s] for s in SEEDS if s != seed]
        )
        for (loss, seed), agent in agents.items()
    }
    print_header("Measure", *LOSSES)
    for name in found["plain", 0]:
        columns = [[found[loss, seed][name] for seed in SEEDS] for loss in LOSSES]
        print_row(name, *(f"{np.mean(c):.2f} ({min(c):.2f}–{max(c):.2f})" for c in columns))


if __name__ == "__main__":
    main()
