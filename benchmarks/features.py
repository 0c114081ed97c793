"""Features through Python, the command line and the page, at the usual size and ten times that.

    python benchmarks/features.py [WORD]

WORD picks the rows that hold it. Python is timed warm; a command includes its start-up; a page is
timed in Chromium until it is drawn. The Atari agent is the demo's, on a seed of its own.
"""

import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import torch
from playwright.sync_api import sync_playwright
from timing import DATA, print_header, print_row, seconds
from torch import nn

import rlxray
from rlxray.report.live import LiveFolder, ViewOptions

LANDER = DATA / "data" / "sb3-zoo" / "ppo" / "LunarLander-v2_1"
SEED = 7001


def log(folder, episodes, seed=0):
    folder.mkdir(parents=True)
    noise = np.random.default_rng(seed).normal(size=episodes)
    rows = np.c_[np.linspace(0, 9, episodes) + noise, np.full(episodes, 200), np.arange(episodes)]
    np.savetxt(folder / "monitor.csv", rows, "%.6f,%d,%d", header="#{}\nr,l,t", comments="")
    return folder


class Row(NamedTuple):
    title: str
    python: Callable
    words: list
    output: Path | None = None


def wide_log(folder, tags):
    folder.mkdir()
    table = np.random.default_rng(SEED).normal(size=(1000, tags)).cumsum(0)
    names = ["step", "return", *(f"layer{k}/norm" for k in range(tags - 1))]
    rows = np.c_[np.arange(1000), table]
    np.savetxt(folder / "progress.csv", rows, "%.4f", ",", header=",".join(names), comments="")
    return folder


def camera_agent():
    torch.manual_seed(SEED)
    layers = [nn.Conv2d(3, 16, 8, 4), nn.ReLU(), nn.Conv2d(16, 32, 4, 2), nn.ReLU()]
    layers += [nn.Conv2d(32, 32, 4, 2), nn.ReLU(), nn.Flatten(), nn.Linear(32 * 28 * 38, 4)]
    return rlxray.wrap(nn.Sequential(*layers), "logits", forward=lambda net, x: net(x / 255))


def on_runs(folder, scale):
    page, figure = folder / "page.html", folder / "figure.pdf"
    run, runs = log(folder / "run", 20_000 * scale), folder / "runs"
    for seed in range(10 * scale):
        log(runs / f"{'ab'[seed % 2]}_{seed}", 2000, seed)

    def report(title, source, output=page):
        job = lambda: rlxray.write_report(output, rlxray.open_runs(source))  # noqa: E731
        return Row(title, job, ["report", source], output)

    steps = 6000 * scale
    yield Row(
        "`audit`, 6,000 Pendulum steps",
        lambda: rlxray.audit_env("Pendulum-v1", steps=steps, seed=SEED),
        ["audit", "Pendulum-v1", "--steps", steps, "--seed", SEED],
    )
    yield Row(
        "`check`, 20,000 episodes", lambda: rlxray.diagnose(rlxray.open_run(run)), ["check", run]
    )
    yield report("`report`, 20,000 episodes", run)
    yield report("`report`, 10 runs", runs)
    yield report("`report`, 200 tags", wide_log(folder / "wide", 200 * scale))
    yield report("`report -o .pdf`, 10 runs", runs, figure)
    yield Row(
        "`view`, 10 runs", lambda: LiveFolder(runs, ViewOptions()).news("", ""), ["view", runs]
    )


def on_agents(folder, scale):
    page, episodes = folder / "page.html", 10 * scale

    def evaluate(title, analysis, *words, count=episodes, output=None):
        def job():
            found = analysis(rlxray.load_agent(LANDER), episodes=count, seed=SEED)
            return output and rlxray.write_report(output, found)

        words = ["evaluate", LANDER, "--episodes", count, "--seed", SEED, *words]
        return Row(title, job, words, output)

    def explain(title, source, frames, output=page, **options):
        def job():
            agent = rlxray.load_agent(source)
            found = rlxray.explain_agent(agent, frames, SEED, replay_episodes=0, **options)
            rlxray.write_report(output, found)

        words = ["explain", source, "--frames", frames, "--seed", SEED, "--replay-episodes", 0]
        words += [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        return Row(title, job, words, output)

    yield evaluate("`evaluate`, 10 LunarLander episodes", rlxray.evaluate)
    yield evaluate(
        "The same with `--hide`", partial(rlxray.hide_region, region="angle"), "--hide=angle"
    )
    yield evaluate("The same with `--ablate`", rlxray.ablate_features, "--ablate")
    yield evaluate(
        "`evaluate -o`, 100 episodes", rlxray.find_failures, count=10 * episodes, output=page
    )
    yield explain("`explain`, 500 LunarLander frames", LANDER, 500 * scale)
    yield explain("`explain`, 300 Pong frames", "demo://pong", 300 * scale)
    yield explain(
        "`explain -o .mp4`, 100 Pong frames", "demo://pong", 100 * scale, folder / "a.mp4"
    )
    yield explain(
        "`explain --stress`, 2 CartPole episodes", "demo://cartpole", 50, stress_episodes=2 * scale
    )
    pictures = folder / "pictures.npy"
    coarse = np.random.default_rng(SEED).integers(256, size=(8 * scale, 3, 30, 40), dtype=np.uint8)
    np.save(pictures, coarse.repeat(16, 2).repeat(16, 3))
    camera = f"{__file__}:camera_agent"
    yield explain("`explain`, 8 images of 3 × 480 × 640", camera, 8 * scale, observations=pictures)


def on_training(folder, scale):
    steps, frames, catch = 2000 * scale, 100 * scale, "rlxray/Catch-v0"
    yield Row(
        "`train a3c`, 2,000 steps",
        lambda: rlxray.train("a3c", catch, folder / "trained", total_steps=steps),
        ["train", "a3c", "--env", catch, "-o", folder / "too", "--steps", steps],
    )
    teacher, small = partial(rlxray.load_agent, "demo://pong"), {"rounds": 1, "frames": frames}
    words, student = ["--rounds", 1, "--frames", frames], folder / "student.safetensors"
    yield Row(
        "`distill`, one round of 100 frames",
        lambda: rlxray.distill(teacher(), student, episodes=1, **small),
        ["distill", "demo://pong", "--episodes", 1, *words, "-o", student],
    )
    yield Row(
        "`hints`, the same; the command also explains both students",
        lambda: rlxray.hint_study(teacher(), **small),
        ["hints", *words],
        folder / "page.html",
    )


def command(*words):
    done = subprocess.run([sys.executable, "-m", "rlxray", *map(str, words)], capture_output=True)
    assert done.returncode in (0, 1), done.stderr.decode()


def load(browser, address):
    with browser.new_page() as tab:
        return seconds(lambda: (tab.goto(address), tab.wait_for_selector("[data-ready]")))


def measure(row, browser):
    """Python, the command, the page, and its megabytes."""
    in_python = seconds(row.python)
    if row.words[0] == "view":
        start, words = time.perf_counter(), [sys.executable, "-m", "rlxray", *row.words]
        with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
            address = re.search(r"http://\S+", server.stdout.readline())[0]
            times = [in_python, time.perf_counter() - start, load(browser, address)]
            server.kill()
        return times
    times = [
        in_python,
        seconds(partial(command, *row.words, *["-o", row.output] * bool(row.output))),
    ]
    if row.output and row.output.suffix == ".html":
        times += [load(browser, row.output.as_uri()), row.output.stat().st_size / 1e6]
    return times


def main():
    word = "".join(sys.argv[1:])
    rlxray.explain_agent(rlxray.load_agent("demo://pong"), 5, replay_episodes=0)
    rlxray.load_agent(LANDER)
    print_header("Feature, usual size", "Python, s", "Command, s", "Page, s", "Page, MB")
    print_row("`rlxray --help`", "", f"{seconds(lambda: command('--help')):.2f}", "", "")
    with (
        sync_playwright() as playwright,
        TemporaryDirectory() as usual,
        TemporaryDirectory() as large,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for group in (on_runs, on_agents, on_training):
            for rows in zip(group(Path(usual), 1), group(Path(large), 10), strict=True):
                if word in rows[0].title:
                    pairs = zip(*(measure(row, browser) for row in rows), strict=True)
                    cells = [f"{one:.3g} / {ten:.3g}" for one, ten in pairs]
                    print_row(rows[0].title, *cells, *[""] * (4 - len(cells)))


if __name__ == "__main__":
    main()
