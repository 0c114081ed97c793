"""Every map against every measure, on the public agents and the demo's IFE student.

    python benchmarks/trust.py

Each cell is faithfulness / correlation with random weights / times chance on the ball and on the
paddle, on 200 frames drawn from 1,500 steps of play.
"""

from timing import PUBLIC, print_header, print_row

import rlxray
from rlxray.demo.tour import PONG_IFE

AGENTS = {
    "GRU, Pong": f"{PUBLIC}:pong_gru",
    "GRU, Breakout": f"{PUBLIC}:breakout_gru",
    "CNN, Breakout": f"{PUBLIC}:breakout_cnn",
    "IFE student, Pong": PONG_IFE,
}


def cell(trust, name):
    if name not in trust.faithfulness:
        return ""
    if name == "random_critic":
        return f"{trust.faithfulness[name]:.2f}"
    correlations = trust.randomisation.correlations
    correlation = f"{correlations[name][-1]:.2f}" if name in correlations else "–"
    ratios = trust.objects[name].ratios
    on_objects = f"{ratios['ball']:.0f}×, {ratios['paddle']:.0f}×"
    return f"{trust.faithfulness[name]:.2f} / {correlation} / {on_objects}"


def main():
    panels = []
    for source in AGENTS.values():
        agent = rlxray.load_agent(source)
        panels.append(rlxray.trust_panel(agent, rlxray.rollout(agent, frames=1500), frames=200))
    print_header("Map", *AGENTS)
    for name, title in panels[-1].titles.items():
        print_row(title, *(cell(trust, name) for trust in panels))


if __name__ == "__main__":
    main()
