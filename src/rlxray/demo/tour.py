"""What `rlxray demo` shows."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from rlxray.agents.loading import load_agent
from rlxray.demo.cartpole import cartpole_study
from rlxray.explain.pipeline import explain_agent
from rlxray.progress import Progress
from rlxray.report.writing import write_report

TITLE = "Two CartPole trainings, and a Pong agent"
PONG_CNN = Path(__file__).with_name("pong.safetensors")
PONG_IFE = Path(__file__).with_name("pong-ife.safetensors")
CREDIT = (
    "This agent ships with rlxray. It was distilled from the Pong agent of Sam Greydanus's "
    "baby-a3c (Apache-2.0), and plays the green paddle. "
    "The attention is its own, not its teacher's."
)


def write_demo(target: Path, progress: Progress) -> None:
    agent = replace(load_agent(PONG_IFE), name="The Pong agent", notes=(CREDIT,))
    explained = explain_agent(agent, frames=300, skip=45, replay_episodes=0, progress=progress)
    with TemporaryDirectory() as folder:
        runs = cartpole_study(Path(folder), progress)
    shown = explained.played, explained.maps, explained.attention, explained.trust, explained.weak
    write_report(target, runs, shown, title=TITLE)
