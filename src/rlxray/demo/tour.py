"""What `rlxray demo` shows."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from rlxray._internal.progress import Progress
from rlxray.demo.cartpole import cartpole_study
from rlxray.explain.explain_agent import explain_agent
from rlxray.loaders.load_agent import load_agent
from rlxray.report.write_report import write_report

TITLE = "Two CartPole trainings, and two Pong agents"
PONG_CNN = Path(__file__).with_name("pong.safetensors")
PONG_IFE = Path(__file__).with_name("pong-ife.safetensors")
CREDIT = (
    "This agent ships with rlxray. It was distilled from the Pong agent of Sam Greydanus's "
    "baby-a3c (Apache-2.0), and plays the green paddle."
)
OWN_ATTENTION = "The attention is this student's own. Its teacher may look elsewhere."


def write_demo(target: Path, progress: Progress) -> None:
    agents = [
        replace(load_agent(PONG_CNN), name="the CNN agent", notes=(CREDIT,)),
        replace(load_agent(PONG_IFE), name="the IFE agent", notes=(CREDIT, OWN_ATTENTION)),
    ]
    found = [explain_agent(a, 200, skip=45, replay_episodes=0, progress=progress) for a in agents]
    with TemporaryDirectory() as folder:
        runs = cartpole_study(Path(folder), progress)
    shown = [(each.played, each.maps, each.attention, each.trust) for each in found]
    write_report(target, runs, shown, found[0].weak, title=TITLE)
