"""Every analysis takes a rollout or its arrays, can be reported, and leaves the process alone."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from made_runs import made_run
from toys import spot_agent

import rlxray
from rlxray._internal.process import can_fork
from rlxray.agents import validation


def remembering():
    """It attends to its whole image, and carries one number."""

    def forward(module, frames, memory):
        logits, value = module(frames)
        return logits * (1 + memory), value, memory / 2 + 1, frames[:, 0, ::10, ::10] + 1

    outputs = ("logits", "value", "memory", "attention")
    return spot_agent(outputs=outputs, forward=forward, memory=torch.ones(1))


ANALYSES = {
    "saliency_maps": lambda found: found.actor,
    "attention_maps": lambda found: found.weights,
    "jacobian_saliency": lambda found: found,
    "memory_saliency": lambda found: found,
    "unstable_directions": lambda found: found.direction,
    "attack": lambda found: found.observations,
    "trust_panel": lambda found: found.curves["actor"],
}


@pytest.mark.parametrize("name", ANALYSES)
def test_an_analysis_takes_either_form_and_its_result_is_shown(name, open_page, tmp_path):
    agent, analysis = remembering(), getattr(rlxray, name)
    played = rlxray.rollout(agent)
    found, from_arrays = (
        analysis(agent, played),
        analysis(agent, played.observations, played.memory),
    )
    np.testing.assert_array_equal(ANALYSES[name](found), ANALYSES[name](from_arrays))
    page = open_page(rlxray.write_report(tmp_path / "a.html", found))
    assert page.locator("section").count() == 1


def test_plain_scores_behave_as_arrays_and_join_the_player(open_page, tmp_path):
    agent = remembering()
    played = rlxray.rollout(agent)
    scores = rlxray.jacobian_saliency(agent, played)
    assert scores.shape == (4, 80, 80) and isinstance(scores.sum(), np.floating)
    assert type(2 * scores) is type(scores[0]) is np.ndarray
    shown = played, scores, rlxray.saliency_maps(agent, played), rlxray.evaluate(agent, 2)
    page = open_page(rlxray.write_report(tmp_path / "a.html", *shown))
    assert page.get_by_label("Kind of saliency").locator("option").count() == 4
    assert [section.get_attribute("id") for section in page.locator("section").all()] == [
        "player",
        "scores",
    ]


def test_one_explanation_validates_once(monkeypatch):
    calls, check = [], validation.check_rows_independent
    monkeypatch.setattr(
        validation, "check_rows_independent", lambda *given: calls.append(check(*given))
    )
    rlxray.explain_agent(remembering(), 4, replay_episodes=0)
    assert len(calls) == 1


LEAVES_NOTHING = """
import os, sys, numba, torch, rlxray

def state():
    threads = torch.get_num_threads(), numba.get_num_threads()
    return dict(os.environ), list(sys.path), threads, torch.get_rng_state().tolist()

import cv2, pygame, sklearn, scipy.stats  # Some set variables of their own as they load.
state(), torch.set_num_threads(1)
before = state()
agent = rlxray.load_agent("own/agent.py:make")
rlxray.explain_agent(agent, 3, replay_episodes=0)
assert state() == before
"""


def test_a_call_leaves_nothing_changed_in_the_process(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "neighbour.py").write_text("from rlxray.demo.tour import PONG_CNN")
    code = "def make():\n import neighbour, rlxray\n return rlxray.load_agent(neighbour.PONG_CNN)"
    (tmp_path / "own" / "agent.py").write_text(code)
    variables = {name: value for name, value in os.environ.items() if not name.startswith("SDL")}
    subprocess.run([sys.executable, "-c", LEAVES_NOTHING], cwd=tmp_path, env=variables, check=True)


def test_play_never_forks_beside_another_thread():
    seen = []
    thread = threading.Thread(target=lambda: seen.append(can_fork()))
    thread.start(), thread.join()
    assert seen == [False]


def test_shift_takes_a_rollout_and_a_report_takes_a_runs_charts(open_page, tmp_path):
    played = rlxray.rollout(spot_agent())
    assert (rlxray.shift(played, "blur") == rlxray.shift(played.observations, "blur")).all()
    charts = rlxray.analyse(made_run(returns=range(50)))
    assert "Volatility" in open_page(rlxray.write_report(tmp_path / "a.html", charts)).inner_text(
        "main"
    )
