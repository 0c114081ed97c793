import json
import os
import signal
import site
import subprocess
import sys
from pathlib import Path

import pytest
from browsing import CUT_OFF, go

ROOT = Path(__file__).parents[2]
AGENTS = """
import torch, rlxray
from torch import nn
print("chatter")

def make(inputs=4, outputs="q", scale=1.0):
    layer = nn.Linear(inputs, 2)
    layer.weight.data *= scale
    return rlxray.wrap(layer, outputs, make_env="CartPole-v1")

def good(): return make()
def too_many_outputs(): return make(outputs=("logits", "value"))
def misspelt(): return make(outputs="logit")
def wrong_shape(): return make(inputs=7)
def nan(): return make(scale=float("nan"))
def bare(): return nn.Linear(4, 2)
"""


@pytest.fixture(autouse=True)
def agents(tmp_path):
    (tmp_path / "agents.py").write_text(AGENTS + f"# {tmp_path}")


def test_json_is_alone_on_stdout(cli, tmp_path):
    result = cli("explain", "agents.py:good", "--frames", 12, "--json")
    numbers = json.loads(result.stdout)
    assert (numbers["frames"], numbers["agent"], len(numbers["steps"]["q"])) == (12, "good", 12)
    assert "chatter" in result.stderr and "Saliency" in result.stderr
    assert not list(tmp_path.glob("*.html"))


def test_explain_films_500_frames_into_a_default_file(cli, tmp_path):
    assert "greedy play" in cli("explain", "agents.py:good", "--replay-episodes", 0).stdout
    assert '"frames":500' in (tmp_path / "rlxray-good.html").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["nothing.py:good"], "There is no file nothing.py"),
        (["nothing.zip"], "There is no file nothing.zip"),
        (["agents.py"], "Name the function"),
        (["agents.py:god"], "Did you mean 'good'"),
        (["agents.py:bare"], "not an agent"),
        (["agents.py:too_many_outputs"], "returned 1 value(s), but `outputs` names 2"),
        (["agents.py:misspelt"], "Did you mean 'logits'"),
        (["agents.py:wrong_shape"], "of shape [4]"),
        (["agents.py:nan"], "NaN"),
        (["agents.py:good", "--env", "CartPol-v1"], "Did you mean 'CartPole-v1'"),
        (["agents.py:good", "--feature-names", "a,b,c"], "3 feature names"),
        (["agents.py:good", "--device", "abacus"], "Cannot use the device"),
        (["agents.py:good", "-o", "missing/a.html"], "Choose a folder that exists"),
        (["agents.py:good", "-o", "agents.py"], "must end in .html"),
    ],
)
def test_bad_input_is_named_before_the_long_work(cli, tmp_path, words, message):
    (tmp_path / "a.html").write_text("earlier")
    result = cli("explain", "-o", "a.html", *words)
    assert result.exit_code == 2
    assert message in result.stderr
    assert "Saliency" not in result.stderr and "Playing" not in result.stderr
    assert {path.name for path in tmp_path.iterdir()} - {"__pycache__"} == {"a.html", "agents.py"}
    assert (tmp_path / "a.html").read_text() == "earlier"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_film_leaves_the_earlier_file_whole(tmp_path, stop):
    (tmp_path / "a.mp4").write_text("earlier")
    words = [sys.executable, "-m", "rlxray", "explain", "agents.py:good", "-o", "a.mp4"]
    with subprocess.Popen(words, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "Writing the film" in line)
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 128 + stop
    assert {path.name for path in tmp_path.iterdir()} - {"__pycache__"} == {"a.mp4", "agents.py"}
    assert (tmp_path / "a.mp4").read_text() == "earlier"


def test_importing_rlxray_loads_neither_torch_nor_sb3():
    script = (
        "import sys, rlxray, rlxray.cli.main; rlxray.write_report; "
        "assert not {'torch', 'stable_baselines3'} & set(sys.modules); print(rlxray.sb3.__name__)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "rlxray.sb3\n"


def test_the_demo_runs_from_a_wheel_offline_and_without_extras(tmp_path, open_page):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-index",
        "-t",
        "site",
    ]
    subprocess.run([*install, *tmp_path.glob("*.whl")], cwd=tmp_path, check=True)
    script = """
import sys
sys.modules.update(dict.fromkeys(["stable_baselines3", "sb3_contrib", "huggingface_hub"]))
sys.addaudithook(lambda event, _: event == "socket.connect" and sys.exit("went online"))
from rlxray.cli.main import main
main()
"""
    # -S keeps the checkout's own install off the path.
    paths = os.pathsep.join([str(tmp_path / "site"), *site.getsitepackages()])
    words = [sys.executable, "-S", "-c", script, "demo", "-o", "demo.html"]
    subprocess.run(words, cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths}, check=True)
    assert (tmp_path / "demo.html").stat().st_size < 25e6
    page = open_page(tmp_path / "demo.html")
    # The first screen names every subject.
    assert page.locator(".card h3").last.bounding_box()["y"] < page.viewport_size["height"]
    codes = page.locator(".conclusion.warning > b").all_inner_texts()
    assert codes == ["reset-leak", "quitting-pays", "misleading-reward"]
    assert "It fails more often when pole angle is below" in page.text_content("#failures")
    assert page.locator("#player-2 .place").inner_text() == "frame 0 / 199"
    assert page.locator("#player-3 .sides .film").count() == 2
    for width in (1300, 768, 683):
        page.set_viewport_size({"width": width, "height": 900})
        for section in page.locator("section").all():
            go(page, f"#{section.get_attribute('id')}")
            assert page.evaluate("document.documentElement.scrollHeight") < 4000
            assert page.evaluate(CUT_OFF) == []
    assert "baby-a3c" in page.text_content("main")
