"""Features through Python, the command line and the page, at the usual size and ten times that.

    python benchmarks/features.py [WORD]

WORD picks the rows that hold it. Python is timed warm; a command includes its start-up; a page is
timed in Chromium until it is drawn. The Atari agent is the demo's, on a seed of its own.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import sync_playwright
from timing import DATA, print_header, print_row, seconds

import rlxray
from rlxray.demo.tour import PONG_CNN

LANDER = DATA / "data" / "sb3-zoo" / "ppo" / "LunarLander-v2_1"
SEED = 7001


def log(folder, episodes, seed=0):
    folder.mkdir(parents=True)
    noise = np.random.default_rng(seed).normal(size=episodes)
    rows = np.c_[np.linspace(0, 9, episodes) + noise, np.full(episodes, 200), np.arange(episodes)]
    np.savetxt(folder / "monitor.csv", rows, "%.6f,%d,%d", header="#{}\nr,l,t", comments="")
    return folder


def features(folder, scale):
    """For each: its name, the same in Python and as a command, and whether that writes a page."""
    page = folder / "page.html"
    run = log(folder / "run", 20_000 * scale)
    for seed in range(10 * scale):
        log(folder / "runs" / f"{'ab'[seed % 2]}_{seed}", 2000, seed)

    def explain(source, frames):
        def job():
            found = rlxray.explain_agent(rlxray.load_agent(source), frames, SEED, replay_episodes=0)
            rlxray.write_report(page, found)

        return job, ["explain", source, "--frames", frames, "--seed", SEED, "--replay-episodes", 0]

    def hide():
        rlxray.hide_region(rlxray.load_agent(LANDER), "angle", 10 * scale, SEED)

    def train():
        rlxray.train("a3c", "rlxray/Catch-v0", folder / "trained", total_steps=2000 * scale)

    yield (
        "check, 20,000 episodes",
        lambda: rlxray.diagnose(rlxray.open_run(run)),
        ["check", run],
        False,
    )
    yield (
        "report, 20,000 episodes",
        lambda: rlxray.write_report(page, rlxray.open_run(run)),
        ["report", run],
        True,
    )
    yield (
        "report, 10 runs",
        lambda: rlxray.write_report(page, rlxray.open_runs(folder / "runs")),
        ["report", folder / "runs"],
        True,
    )
    yield (
        "evaluate, 10 LunarLander episodes",
        lambda: rlxray.evaluate(rlxray.load_agent(LANDER), 10 * scale, SEED),
        ["evaluate", LANDER, "--episodes", 10 * scale, "--seed", SEED],
        False,
    )
    words = ["evaluate", LANDER, "--hide", "angle", "--episodes", 10 * scale, "--seed", SEED]
    yield "the same with --hide", hide, words, False
    yield "explain, 500 LunarLander frames", *explain(LANDER, 500 * scale), True
    yield "explain, 500 Pong frames", *explain(PONG_CNN, 500 * scale), True
    words = [
        "train",
        "a3c",
        "--env",
        "rlxray/Catch-v0",
        "-o",
        folder / "too",
        "--steps",
        2000 * scale,
    ]
    yield "train a3c, 2,000 steps", train, words, False


def command(*words):
    done = subprocess.run([sys.executable, "-m", "rlxray", *map(str, words)], capture_output=True)
    assert done.returncode in (0, 1), done.stderr.decode()


def main():
    word = "".join(sys.argv[1:])
    cells = {}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def load(path):
            with browser.new_context() as context:
                tab = context.new_page()
                return seconds(
                    lambda: (tab.goto(path.as_uri()), tab.wait_for_selector("[data-ready]"))
                )

        rlxray.explain_agent(rlxray.load_agent(PONG_CNN), 5, replay_episodes=0)
        rlxray.load_agent(LANDER)
        for scale in (1, 10):
            with TemporaryDirectory() as name:
                page = Path(name) / "page.html"
                for title, job, words, draws in features(Path(name), scale):
                    if word in title:
                        words += ["-o", page] * draws
                        times = [seconds(job), seconds(lambda words=words: command(*words))]
                        times += [load(page), page.stat().st_size / 1e6] if draws else []
                        cells.setdefault(title, []).append(times)
    print_header("Feature, usual size", "Python, s", "Command, s", "Page, s", "Page, MB")
    print_row("`rlxray --help`", "", f"{seconds(lambda: command('--help')):.2f}", "", "")
    for title, (usual, tenfold) in cells.items():
        both = [f"{one:.2g} / {ten:.3g}" for one, ten in zip(usual, tenfold, strict=True)]
        print_row(title, *both, *[""] * (4 - len(both)))


if __name__ == "__main__":
    main()
