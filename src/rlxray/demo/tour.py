"""What `rlxray demo` shows."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rlxray._internal.progress import Progress
from rlxray.demo.cartpole import bonus_run
from rlxray.demo.cliff import CliffRover
from rlxray.diagnosis.audit.audit_env import audit_env
from rlxray.explain.explain_agent import explain_agent
from rlxray.loaders.load_agent import load_agent
from rlxray.report.sections.overview import Introduction
from rlxray.report.write_report import write_report

TITLE = "A tour of rlxray"
PONG_CNN = Path(__file__).with_name("pong.safetensors")
PONG_IFE = Path(__file__).with_name("pong-ife.safetensors")
CREDIT = (
    "It was distilled from the Pong agent of Sam Greydanus's baby-a3c (Apache-2.0), and plays the "
    "green paddle."
)
BROKEN = (
    "A broken environment",
    "A rover should drive to a flag, but its code has two mistakes. An audit finds such mistakes "
    "before any training, by playing trivial policies such as one fixed action. For your own, run "
    "`rlxray audit file.py:MyEnv`.",
)
MISLED = (
    "A misleading reward",
    "PPO learns to balance a pole, and is then also paid for swinging it. The return is the true "
    "score of an episode, and the learner's reward is what the algorithm maximises. For your own "
    "training, run `rlxray report runs/name`.",
)
FAILING = (
    "An agent's failures",
    "This half-trained agent drops its pole about half of the time. rlxray plays many episodes "
    "to find when it fails. A feature's push is its Shapley value: its share of the agent's "
    "preference for an action. For your own agent, run `rlxray explain model.zip`.",
)
SALIENCY = (
    "Saliency",
    "Which pixels does a Pong agent go by? Saliency marks those that change its decision most. The "
    "actor is the part of the network that picks the action, and the critic predicts the return. "
    f"This agent is a plain convolutional network (CNN). {CREDIT}",
)
ATTENTION = (
    "Attention",
    "This Pong agent shows where it looks, by a mask that weights each place of the picture. It "
    "has the Interpretable Feature Extractor (IFE), which is built to keep that mask sharp. "
    f"{CREDIT} Its teacher may look elsewhere.",
)


def write_demo(target: Path, progress: Progress) -> None:
    audit = audit_env(CliffRover, steps=15_000, progress=progress)
    with TemporaryDirectory() as folder:
        run = bonus_run(Path(folder), progress)
    shown: list[Any] = [
        *(audit, Introduction(audit.identity, *BROKEN)),
        *(run, Introduction(run.identity, *MISLED)),
    ]
    pong: dict[str, Any] = {"frames": 200, "skip": 45, "replay_episodes": 0}
    for file, name, words, options in (
        ("cartpole", "CartPole agent", FAILING, {"frames": 200, "episodes": 150}),
        ("pong", "Pong, CNN", SALIENCY, pong),
        ("pong-ife", "Pong, IFE", ATTENTION, pong),
    ):
        agent = replace(load_agent(f"demo://{file}"), name=name)
        found = explain_agent(agent, progress=progress, **options)
        shown += [found, Introduction(agent.identity, *words)]
    write_report(target, shown, title=TITLE)
