"""The examples of the README and the manual, run as written, but on small budgets."""

import re
import shlex
import shutil
from functools import partialmethod
from pathlib import Path

import click
import duckdb
import gymnasium as gym
import nbformat
import pandas
import pytest
import torch
from nbclient import NotebookClient
from stable_baselines3 import PPO

import rlxray
from rlxray.cli.main import rlxray as commands
from rlxray.networks.mlp import MlpActorCritic
from rlxray.sweep.config import read_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CATCH = "rlxray/Catch-v0"
SMALL = {
    "audit": "--steps 1000",
    "evaluate": "--episodes 3",
    "train": "--steps 32 --set centre=false",
    "distill": "--rounds 1 --frames 16 --episodes 1",
    "hints": "--rounds 1 --frames 16 runs/catch",
}
# They wait for ever, need a network or take minutes, so only their options are checked.
ONLY_PARSED = re.compile(r"^view |^demo|hf://|--stress|--ray|NoFrameskip|\.onnx|\.pt\b|logs/rsl_rl")
STAND_INS = {"AGENT": "a.zip", "A": "a.zip", "B": "b.zip"}
STAND_INS["--true-measure=-info/crashes"] = "--true-measure=-length"
OWN_NETWORK = """
import rlxray, torch
def make_network():
    return rlxray.wrap(torch.nn.Linear(4, 2), "q")
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.fixture(scope="module")
def examples_folder(tmp_path_factory):
    """The files that the examples name."""
    folder = tmp_path_factory.mktemp("docs")
    model = PPO("MlpPolicy", "CartPole-v1", n_steps=64, n_epochs=1)
    model.learn(256, rlxray.sb3.Callback(folder / "runs" / "ppo"))
    for name in ("a", "b", "earlier", "model", "logs/ppo/CartPole-v1_1/CartPole-v1"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        model.save(folder / f"{name}.zip")
    (folder / "monitor.csv").write_text('#{"env_id": "CartPole-v1"}\nr,l,t\n9,9,1\n')
    first = min((folder / "runs" / "ppo" / "checkpoints").iterdir())
    shutil.copy(first, first.with_name("001-0000049152.safetensors"))
    with rlxray.Recorder(folder / "runs" / "mine", torch.nn.Linear(4, 2), "q") as recorder:
        env = recorder.watch(gym.make("CartPole-v1"))
        env.reset(), env.step(0)
    rlxray.train("rainbow", CATCH, folder / "runs" / "catch", total_steps=16, centre=False)
    (folder / "train.py").write_text(OWN_NETWORK)
    (folder / "sweep.toml").write_text('agents = "model.zip"')
    (folder / "examples").symlink_to(ROOT / "examples")
    return folder


@pytest.fixture
def workplace(examples_folder, tmp_path, cli):
    shutil.copytree(examples_folder, tmp_path, symlinks=True, dirs_exist_ok=True)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sh")], ids=lambda p: p.name)
def test_the_commands_run(page, cli, workplace, monkeypatch):
    explain, small = rlxray.explain_agent, {"frames": 4, "stride": 20, "replay_episodes": 0}
    monkeypatch.setattr(rlxray, "explain_agent", lambda agent, **k: explain(agent, **k | small))
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        program, *words = shlex.split(line, comments=True)
        if program == "python":
            assert (ROOT / words[0]).is_file()
        if program != "rlxray":
            continue
        words = [STAND_INS.get(word, word) for word in words]
        if ONLY_PARSED.search(" ".join(words)):
            commands.commands[words[0]].make_context(words[0], words[1:], click.Context(commands))
            continue
        if words[0] == "train":
            shutil.rmtree(words[words.index("-o") + 1], ignore_errors=True)
        result = cli(*words, *SMALL.get(words[0], "").split())
        assert result.exit_code in (
            (0, 1) if words[0] in ("check", "audit") or "--min-return" in words else (0,)
        ), (
            line,
            result.stderr,
        )


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_python_runs(page, workplace, monkeypatch):
    learn, train = PPO.learn, rlxray.train
    small = {"total_steps": 32, "centre": False}
    monkeypatch.setattr(PPO, "__init__", partialmethod(PPO.__init__, n_steps=64, n_epochs=1))
    monkeypatch.setattr(PPO, "learn", lambda model, _, **options: learn(model, 64, **options))
    monkeypatch.setattr(rlxray, "train", lambda *a, **k: train(*a, **k | small), raising=False)
    stress = rlxray.stress_test
    quick = {"episodes": 3, "max_steps": 3}
    monkeypatch.setattr(rlxray, "stress_test", lambda a, **k: stress(a, **k | quick), raising=False)

    on_images = page.name in ("trust.md", "stability.md")
    agent = rlxray.load_agent("runs/catch" if on_images else "model.zip")
    played, network = rlxray.rollout(agent, frames=8), MlpActorCritic(4, 2)
    names = {
        **{module.__name__: module for module in (rlxray, torch, pandas, duckdb)},
        **dict.fromkeys(("network", "module", "net"), network),
        **dict.fromkeys(("kl", "loss", "layers", "units"), 1),
        "agent": network if page.name == "recording.md" else agent,
        "played": played,
        "other": rlxray.unstable_directions(agent, played.observations),
        "model": PPO("MlpPolicy", "CartPole-v1"),
        "run": rlxray.open_run("runs/ppo"),
        "env": agent.make_env(),
        "make_env": agent.make_env,
        "envs": gym.make_vec("CartPole-v1", 2),
        "observations": played.observations,
        "args": {"seed": 0},
    }
    for block in blocks(page, "python"):
        if page.name == "agents.md" and "rollout" in block:
            names["agent"] = agent
        exec(compile(block, str(page), "exec"), names)


def test_the_sweep_example_is_a_valid_configuration(workplace):
    Path("sweep.toml").write_text(blocks(ROOT / "docs" / "sweeps.md", "toml")[0])
    assert sum(not isinstance(job.source, str) for job in read_config("sweep.toml")) == 6


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"^::: rlxray\.(\w+)$", (ROOT / "docs" / "api.md").read_text(), re.M)
    assert sorted(listed) == sorted(rlxray.__all__)


def test_the_notebook_runs(tmp_path):
    notebook = nbformat.read(ROOT / "examples" / "tour.ipynb", 4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    printed = "".join(
        output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", ())
    )
    for words in (
        "reset-leak",
        "entropy-collapse",
        "scores highest",
        "It fails more often when `pole angle`",
    ):
        assert words in printed
    assert (tmp_path / "comparison.pdf").is_file()
