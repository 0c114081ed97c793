"""Each seam takes a new member from outside the package, by one line in its list."""

import json
import os
import struct
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from toys import linear, spot_agent

import rlxray
from rlxray.attribution.backends.registry import BACKENDS
from rlxray.attribution.registry import METHODS
from rlxray.diagnosis.registry import CHECKS
from rlxray.loaders.registry import LOADERS
from rlxray.runs.importers.log import Log
from rlxray.runs.importers.registry import IMPORTERS
from rlxray.runs.run import Curve


@pytest.fixture
def add():
    """Puts a member first in a list, for one test."""
    added = []

    def add_(members, member):
        members.insert(0, member)
        added.append((members, member))

    yield add_
    for members, member in added:
        members.remove(member)


class ScoreListImporter:
    """One return a line."""

    def knows(self, path, named):
        return path.suffix == ".scores"

    def read(self, files, context):
        logs = []
        for file in files:
            returns = np.array(context.file_cache.whole(file.path, bytes.split), float)
            curve = Curve(np.arange(1, len(returns) + 1), returns)
            logs.append(file.claim(Log({"return": curve}, unit="episodes")))
        return logs


def test_an_importer(add, tmp_path, cli):
    add(IMPORTERS, ScoreListImporter())
    (tmp_path / "a").mkdir()
    returns = [*np.linspace(0, 100, 100), *[100] * 50, *[0] * 50]
    (tmp_path / "a" / "log.scores").write_text("\n".join(map(str, returns)))
    run = rlxray.open_run(tmp_path)
    assert (run.step_unit, run.last_step, run.returns.values[100]) == ("episodes", 200, 100)
    assert "performance-collapse" in cli("check", "a/log.scores").stdout


def test_a_fault_in_an_importer_is_blamed_on_it(add, tmp_path):
    add(IMPORTERS, ScoreListImporter())
    (tmp_path / "log.scores").write_text("many")
    with pytest.raises(rlxray.InputError, match=r"ScoreListImporter failed on .*log.scores"):
        rlxray.open_run(tmp_path)


class GainsLoader:
    """Four gains of a CartPole rule."""

    description, options = "a file of gains", ()

    def knows(self, head):
        return head.startswith(b"GAINS")

    def load(self, path, options):
        gains = np.array(struct.unpack("4f", path.read_bytes()[5:]))
        return linear([-gains, gains], make_env=options.env)


def test_a_loader(add, tmp_path, cli):
    add(LOADERS, GainsLoader())
    (tmp_path / "rule.zip").write_bytes(b"GAINS" + struct.pack("4f", 0.1, 0.5, 10, 2))
    scored = cli("evaluate", "rule.zip", "--env", "CartPole-v1", "--episodes", 2, "--json")
    assert json.loads(scored.stdout)["returns"] == [500, 500]
    assert "only be used with an SB3 zip" in cli("evaluate", "rule.zip", "--normalizer", "a").stderr
    (tmp_path / "notes.txt").write_text("Nothing")
    assert "a file of gains" in cli("evaluate", "notes.txt").stderr


@rlxray.check("hot-motor", order=15)
def hot_motor(evidence):
    """Whether the motor overheated."""
    if (heat := evidence.scalar("motor/heat")) is None:
        raise rlxray.NoData("Log motor/heat.")
    if heat.values.max() < 90:
        return rlxray.Passed(f"It reached {heat.values.max():g}.")
    return rlxray.problem("warning", "The motor overheated.", "Cool it.")


@pytest.mark.parametrize("listed", [True, False])
def test_a_check_can_skip_pass_and_be_the_cause_of_ours(add, listed, tmp_path):
    if listed:
        add(CHECKS, hot_motor)

    def diagnosed(heat):
        returns = [*np.linspace(0, 100, 100), *[100] * 50, *[0] * 50]
        rows = [f"{step},{score},{heat}" for step, score in enumerate(returns)]
        (tmp_path / "log.csv").write_text("\n".join(["step,return,motor/heat", *rows, ""]))
        found = rlxray.diagnose(rlxray.open_run(tmp_path), checks=[hot_motor] * (not listed))
        return found, next(outcome for outcome in found.checks if outcome.code == "hot-motor")

    assert (diagnosed("")[1].status, diagnosed("")[1].text) == ("skipped", "Log motor/heat.")
    passed = diagnosed(50)[1]
    assert (passed.text, passed.looks_for) == ("It reached 50.", "Whether the motor overheated.")
    causes = [(finding.code, finding.cause) for finding in diagnosed(95)[0]]
    assert causes == [("hot-motor", None), ("performance-collapse", "hot-motor")]


def brightness(agent, observations, memory):
    return observations


@pytest.mark.parametrize("way", ["listed", "given", "command"])
def test_an_attribution_method_is_drawn_exported_and_judged(add, way, cli, open_page, tmp_path):
    method = rlxray.AttributionMethod(
        "brightness", "brightness", lambda asked: asked.inputs.observations
    )
    if way == "listed":
        add(METHODS, method)
    if way == "command":
        short = ["--frames", 4, "--replay-episodes", 0, "--method", f"{__file__}:brightness"]
        said = json.loads(
            cli("explain", f"{__file__}:spot_agent", *short, "--json", "-o", "a.html").stdout
        )
        scores, verdicts = np.array(said["saliency"]["brightness"]), said["trust"]["verdicts"]
    else:
        own = {"brightness": brightness} if way == "given" else None
        found = rlxray.explain_agent(spot_agent(), 4, replay_episodes=0, own=own)
        rlxray.write_report(tmp_path / "a.html", found)
        scores, verdicts = found.maps.brightness, found.trust.verdicts
    assert np.unravel_index(scores[1].argmax(), (80, 80)) == (30, 50) and "brightness" in verdicts
    page = open_page(tmp_path / "a.html")
    page.get_by_label("Kind of saliency").select_option(label="brightness")
    expect(page.locator("#player p.judged")).to_have_count(1)
    expect(page.locator("#trust")).to_contain_text("brightness")


class ConstantBackend:
    name = "constant"

    def __init__(self, job):
        self.job = job

    def serves(self):
        return self.job.scorer.agent.name == "served"

    def scores(self, advance):
        return np.full(
            (4, len(self.job.scorer.frames), len(self.job.rows), len(self.job.columns)), 7.0
        )


def test_a_backend_gets_only_the_networks_that_it_serves(add):
    add(BACKENDS, ConstantBackend)
    played = rlxray.rollout(spot_agent())
    served = rlxray.saliency_maps(spot_agent(name="served"), played)
    assert served.method == {"": "constant"} and (served.actor == 7).all()
    assert rlxray.saliency_maps(spot_agent(), played).method == {"": "batched"}


def test_a_backend_that_is_wrong_is_warned_of_and_passed_over(add):
    class Doubling(ConstantBackend):
        def serves(self):
            return not self.job.verify(lambda *given: 2 * self.job.plain_batch(*given))

    played = rlxray.rollout(spot_agent())
    expected = rlxray.saliency_maps(spot_agent(), played).actor
    add(BACKENDS, Doubling)
    with pytest.warns(rlxray.SlowPathWarning, match="constant .* differ from those of the plain"):
        assert (rlxray.saliency_maps(spot_agent(), played).actor == expected).all()


def test_a_plugin_adds_its_importer_to_the_command(tmp_path):
    lines = [
        f"import runpy; importer = runpy.run_path({__file__!r})['ScoreListImporter']",
        "from rlxray.runs.importers.registry import IMPORTERS",
        "IMPORTERS.append(importer())",
    ]
    (tmp_path / "mine.py").write_text("\n".join(lines))
    (tmp_path / "log.scores").write_text("\n".join(map(str, [*range(100), *[99] * 50, *[0] * 50])))
    words = [sys.executable, "-m", "rlxray", "--plugin", "mine.py", "check", "."]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    said = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "performance-collapse" in said.stdout


def test_an_own_method_cannot_change_what_others_see_or_how_they_are_judged():
    def scribbles(agent, observations, memory):
        observations[:] = 7
        return observations

    agent = linear([[1, 2, 0], [0, -1, 3]], "q")
    states = np.random.default_rng(0).normal(size=(20, 3))
    kept, alone = states.copy(), rlxray.trust_panel(agent, states)
    beside = rlxray.trust_panel(agent, states, own={"scribbles": scribbles})
    assert (states == kept).all()
    assert {name: beside.faithfulness[name] for name in alone.faithfulness} == alone.faithfulness


def test_a_map_of_the_critic_is_left_out_without_a_critic():
    method = rlxray.AttributionMethod("mine", "Mine", lambda asked: np.eye(2), explains="critic")
    assert "mine" not in rlxray.saliency_maps(linear(np.eye(2)), np.eye(2), own=[method]).by_method


def test_a_film_has_a_pane_for_an_own_method(tmp_path):
    def width(own):
        found = rlxray.explain_agent(spot_agent(), 2, replay_episodes=0, trust=False, own=own)
        rlxray.write_report(tmp_path / "a.gif", found)
        with Image.open(tmp_path / "a.gif") as film:
            return film.width

    assert width({"brightness": brightness}) >= 2 * width(None)


def test_a_check_cannot_take_a_code_of_ours(tmp_path):
    (tmp_path / "log.csv").write_text("step,return\n1,1\n2,2\n")
    with pytest.raises(rlxray.InputError, match="'no-learning' is taken"):
        rlxray.diagnose(rlxray.open_run(tmp_path), checks=[replace(hot_motor, code="no-learning")])
