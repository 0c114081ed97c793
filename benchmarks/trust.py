"""Every map against every measure, on the public agents and the demo's IFE student.

    python benchmarks/trust.py

The tables give the verdict, the faithfulness, and the times chance on the ball, on 200 frames drawn
from 1,500 steps of play.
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


MEASURES = {
    "Verdict": lambda trust, name: trust.verdicts[name].level if name in trust.ranking else "",
    "Faithfulness": lambda trust, name: f"{trust.faithfulness[name]:.2f}",
    "On the ball": lambda trust, name: f"{trust.objects[name].ratios['ball']:.0f}×",
}


def main():
    panels = []
    for source in AGENTS.values():
        agent = rlxray.load_agent(source)
        panels.append(rlxray.trust_panel(agent, rlxray.rollout(agent, frames=1500), frames=200))
    for heading, cell in MEASURES.items():
        print_header(heading, *AGENTS)
        for name in (*panels[-1].ranking, "motion", "random"):
            cells = (cell(trust, name) if name in trust.faithfulness else "" for trust in panels)
            print_row(panels[-1].titles[name], *cells)


if __name__ == "__main__":
    main()
