"""Plain against robust training of the small CNN on Catch, for 60,000 steps each.

    python benchmarks/robust.py

It trains into runs/catch, and reuses what is there. A second plain seed shows how far apart two
agents' directions lie anyway.
"""

from math import inf

from timing import RUNS, print_header, print_row

import rlxray
from rlxray.robustness.attacks.attack import Attacker
from rlxray.robustness.stress_trials import Condition, play_trials

CASES = [("plain", 0), ("plain", 1), ("sa", 0), ("radial", 0)]
RADII = (1, 2, 4, 8)
EPISODES = 100


def main():
    agents = [
        rlxray.train(
            "rainbow",
            "rlxray/Catch-v0",
            RUNS / "catch" / f"{loss}-{seed}",
            network="cnn",
            seed=seed,
            robust=None if loss == "plain" else loss,
            total_steps=60_000,
            stop_at=inf,
        ).agent
        for loss, seed in CASES
    ]
    states = [rlxray.rollout(a, episodes=EPISODES, film=False).observations for a in agents]
    weak = list(map(rlxray.unstable_directions, agents, states))
    again = rlxray.rollout(agents[0], episodes=EPISODES, seed=EPISODES, film=False)
    against = [rlxray.unstable_directions(agents[0], again.observations), *weak[1:]]

    attacks = (f"PGD {radius}/255" for radius in RADII)
    print_header("Loss, seed", "Clean", *attacks, "Λ on plain 0", "Mean trace", "Oscillation")
    for case, agent, own, other in zip(CASES, agents, weak, against, strict=True):
        conditions = [Condition("pgd", radius / 255) for radius in RADII]
        attacker, direction = Attacker(agent, own.observations), own.direction.ravel()
        trials, _ = play_trials(
            attacker, own.observations, direction, conditions, range(EPISODES), 100, lambda _: None
        )
        scores = [rlxray.evaluate(agent, EPISODES).mean]
        scores += [trials[condition].score.value for condition in conditions]
        print_row(
            "{}, {}".format(*case),
            *(f"{score:.2f}" for score in (*scores, weak[0].quotient(other))),
            f"{own.trace.mean():.1e}",
            f"{own.oscillation:.2f}",
        )


if __name__ == "__main__":
    main()
