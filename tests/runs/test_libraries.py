"""Real logs of many libraries, against answers from other readers; and what tags mean."""

import json
import re

import numpy as np
import pytest
from made_runs import made_run

import rlxray

# The warnings and errors of each case that has any.
FAULTS = {
    "rlgames-cartpole-collapse": ["performance-collapse"],
    "rlgames-anymal-std-grows": ["growing-std", "no-learning"],
    "spinup-stac-lander-flat": ["no-learning"],
    "skrl-ur5-std-blowup": ["growing-std"],
    "wandb-brax-humanoid-nan": ["crash", "non-finite"],
    "sb3console-fighter-kl": ["updates-too-large", "no-learning"],
}


@pytest.fixture(scope="module")
def field(shared):
    return shared / "data" / "field-logs"


def test_every_case_has_its_return_its_unit_and_its_verdict(field):
    answers = json.loads((field / "answers.json").read_text())
    assert len(answers) == 24
    for name, answer in answers.items():
        run = rlxray.open_run(field / name)
        steps, values = run.returns
        assert (run.meanings["return"], len(steps)) == (answer["tag"], answer["points"])
        last = np.nan if answer["last_value"] is None else answer["last_value"]
        assert values[-1] == pytest.approx(last, rel=1e-5, nan_ok=True), name
        if "last_x" in answer:
            unit = {"env": "steps", "vec": "vector steps", "ite": "iterations"}[
                answer["x_counts"][:3]
            ]
            assert (steps[-1], run.step_unit) == (answer["last_x"], unit), name
        found = rlxray.diagnose(run)
        assert [f.code for f in found if f.severity != "info"] == FAULTS.get(name, []), name
        assert all(check.text for check in found.checks)
        assert not run.notes or name.startswith(("rlgames", "wandb-brax")), name


def test_a_spike_names_its_term_and_iterations_are_converted(field):
    run = rlxray.open_run(field / "rslrl-franka-spike")
    spike = rlxray.diagnose(run)[0]
    assert (spike.code, spike.evidence["term"]) == ("reward-spike", "action_rate_l2")
    assert (run.steps_per_unit, run.last_step) == (96 * 8192, 165)
    assert np.array_equal(run.curve("Train/mean_reward/time").steps, run.returns.steps)


def test_a_reference_models_kl_is_no_kl_and_advice_uses_the_librarys_words(field):
    assert "kl" not in rlxray.open_run(field / "trl-grpo").meanings
    [finding] = rlxray.diagnose(rlxray.open_run(field / "skrl-ur5-std-blowup"))
    assert "entropy_loss_scale" in finding.advice


def test_the_page_says_how_the_log_was_read(field, cli, open_page, tmp_path):
    assert cli("report", field / "rslrl-franka-spike", "-o", "a.html").exit_code == 0
    text = open_page(tmp_path / "a.html").inner_text("body")
    assert "This is a log of rsl_rl. The return is 'Train/mean_reward'." in text
    assert re.search(r"iterations \d+ to \d+", text)


@pytest.mark.parametrize(
    "tags, expected",
    [
        (["loss/reward", "reward_std", "reward_min", "Mean Episode Reward"], 3),
        (["step_reward", "reward", "episodeReturn"], 2),
        (["reward_per_step", "train/ep_r"], 1),
        (["Rewards Mean", "Returns Mean", "Returns Max"], 1),
        (["eval/return", "CartPole/reward"], 1),
        (["best_score", "running_score", "score"], 2),
        (["reward_ctrl", "reward_forward", "total_reward"], 2),
        (["reward_loss", "max_return", "instantaneous_reward"], None),
        (["rewards/forward", "rewards/alive"], None),
        (["agent_0/return", "agent_1/return"], None),
    ],
)
def test_an_unknown_trainers_return(tags, expected):
    for order in tags, tags[::-1]:
        run = made_run(curves=dict.fromkeys(order, (1.0, 2.0)))
        assert run.meanings.get("return") == (None if expected is None else tags[expected])


def test_without_a_clear_return_check_asks_and_a_meaning_answers(cli, tmp_path):
    rows = [f"{100 * k},{k},{-k}" for k in range(50)]
    (tmp_path / "log.csv").write_text("\n".join(["step,red/return,blue/return", *rows, ""]))
    asked = cli("check", "log.csv")
    assert asked.exit_code == 2 and "'red/return', 'blue/return'" in asked.stderr
    assert cli("report", "log.csv", "-o", "a.html").exit_code == 0
    told = cli("check", "log.csv", "--meaning", "return=red/return", "--json")
    assert told.exit_code == 0 and json.loads(told.stdout)["meanings"]["return"] == "red/return"
    assert (
        "Did you mean 'red/return'"
        in cli("check", "log.csv", "--meaning", "return=red/retrun").stderr
    )
    assert (
        "Did you mean 'return'" in cli("check", "log.csv", "--meaning", "retrun=red/return").stderr
    )
    flipped = rlxray.open_run(tmp_path / "log.csv", meanings={"return": "-blue/return"})
    assert flipped.returns.values.tolist() == list(range(50))
