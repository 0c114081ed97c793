"""What `rlxray demo` shows."""

from dataclasses import replace
from pathlib import Path

from rlxray.agents.loading import load_agent
from rlxray.explain.pipeline import explain_agent
from rlxray.progress import Progress
from rlxray.report.writing import write_report

PONG = Path(__file__).with_name("pong.safetensors")
CREDIT = (
    "This agent ships with rlxray. It was distilled from the Pong agent of Sam Greydanus's "
    "baby-a3c (Apache-2.0), and plays the green paddle."
)


def write_demo(target: Path, progress: Progress) -> None:
    agent = replace(load_agent(PONG), name="The demo agent", notes=(CREDIT,))
    write_report(target, explain_agent(agent, frames=300, skip=20, progress=progress))
