"""The checks on made-up curves, whose story is known."""

import json
from dataclasses import replace

import numpy as np
import own_analysis
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_runs import made_run

import rlxray
from rlxray.diagnosis.registry import CHECKS

TIME = np.linspace(0, 1, 400)
RISE, FLAT = 100 * np.minimum(3 * TIME, 1), np.zeros(400)
STORIES = {
    "healthy": ({"return": RISE}, []),
    "dips and recovers": ({"return": np.where(abs(TIME - 0.6) < 0.1, 0, RISE)}, []),
    "never learns": ({"return": FLAT}, ["no-learning"]),
    "collapses": ({"return": np.where(TIME > 0.7, 0, RISE)}, ["performance-collapse"]),
    "is shaped well": ({"return": RISE, "reward": 300 * TIME}, []),
    "farms": ({"return": 50 - RISE, "reward": RISE}, ["misleading-reward", "no-learning"]),
    "farms late": (
        {"return": np.where(TIME > 0.6, 10, RISE), "reward": 300 * TIME},
        ["misleading-reward", "performance-collapse"],
    ),
}


def noisy(values, seed=0):
    return values + np.random.default_rng(seed).normal(0, 8, len(values))


def warnings(run, **options):
    return [
        finding.code for finding in rlxray.diagnose(run, **options) if finding.severity != "info"
    ]


@given(
    st.sampled_from(list(STORIES)), st.integers(-8, 8), st.floats(-1e4, 1e4), st.integers(0, 999)
)
def test_no_check_depends_on_the_rewards_scale_or_sign(story, power, shift, seed):
    columns, expected = STORIES[story]
    moved = {
        name: 10.0**power * (noisy(values, seed + len(name) + ord(name[2])) + shift)
        for name, values in columns.items()
    }
    assert warnings(made_run(returns=moved, every=20_000)) == expected


def test_youth_holds_back_only_a_flat_return():
    (finding,) = rlxray.diagnose(made_run(returns=noisy(FLAT)))
    assert (finding.code, finding.severity) == ("no-learning", "info")
    for updates, expected in ((9, []), (10, ["updates-too-large"])):
        assert (
            warnings(made_run(returns=noisy(FLAT[:10]), curves={"approx_kl": [0.3] * updates}))
            == expected
        )
    (finding,) = rlxray.diagnose(made_run(curves={"train/loss": [1, np.nan]}))
    assert (finding.code, finding.severity, finding.steps) == ("non-finite", "error", (200, 200))


@pytest.mark.parametrize(
    ("curves", "code"),
    [
        ({"train/entropy_loss": -0.69 * np.exp(-30 * TIME)}, "entropy-collapse"),
        ({"train/approx_kl": FLAT + 1e-9}, "no-learning"),
        ({"losses/explained_variance": FLAT, "losses/value_loss": FLAT + 5}, "critic-not-learning"),
        ({"losses/q_values": 1e6**TIME}, "value-divergence"),
        ({"grad_norm": 1e6**TIME}, "exploding-gradients"),
        ({"rollout/exploration_rate": FLAT, "train/loss": FLAT + 1}, "poor-exploration"),
    ],
)
def test_imported_scalars_are_enough_for_many_checks(curves, code):
    assert warnings(made_run(returns=noisy(FLAT), curves=curves))[:1] == [code]


def test_success_flags_and_a_named_measure_expose_a_misleading_reward():
    successes = np.random.default_rng(0).random(400) > TIME
    assert warnings(made_run(returns={"return": noisy(RISE), "success": 1.0 * successes})) == [
        "misleading-reward"
    ]
    run = made_run(returns=noisy(RISE), curves={"crashes": noisy(RISE, 1)})
    assert warnings(run) == warnings(run, true_measure="crashes") == []
    assert warnings(run, true_measure="-crashes") == ["misleading-reward"]
    with pytest.raises(rlxray.InputError, match="Did you mean 'crashes'"):
        rlxray.diagnose(run, true_measure="crahses")


@pytest.mark.parametrize(
    ("flag", "expected"), [("terminated", ["timeout-as-terminal"]), ("truncated", [])]
)
def test_timeouts(flag, expected):
    flags = {name: [name == flag] * 400 for name in ("terminated", "truncated")}
    assert warnings(made_run(returns={"return": RISE, "length": [200] * 400, **flags})) == expected


def test_every_check_says_what_became_of_it():
    checks = rlxray.diagnose(made_run(returns=noisy(FLAT))).checks
    by_code = {check.code: check for check in checks}
    assert len(by_code) == len(CHECKS) and all(check.text for check in checks)
    statuses = [
        by_code[code].status for code in ("no-learning", "performance-collapse", "dormant-units")
    ]
    assert statuses == ["fired", "passed", "skipped"]


def test_every_code_has_an_entry_in_the_manual(pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "diagnoses.md").read_text()
    assert all(f"### `{check.code}`" in manual for check in rlxray.diagnose(made_run()).checks)


def test_the_exit_code_and_a_check_of_your_own(cli, tmp_path):
    (tmp_path / "monitor.csv").write_text(
        "r,l,t\n" + "".join(f"{n},{n // 9 + 1},{n}\n" for n in range(99))
    )
    assert cli("check", ".").exit_code == 0
    result = cli("check", ".", "--json", "--check", f"{own_analysis.__file__}:short_episodes")
    (finding,) = json.loads(result.stdout)["findings"]
    assert (result.exit_code, finding["code"], finding["severity"]) == (
        1,
        "short-episodes",
        "warning",
    )
    assert cli("check", "nowhere").exit_code == 2
    with pytest.raises(rlxray.InputError, match="must return None"):
        rlxray.diagnose(made_run(), checks=[lambda run: "bad"])


def test_a_solved_task_with_returns_of_0_and_1_is_healthy():
    returns = 1.0 * (np.random.default_rng(0).random(400) < 0.6 + 2 * TIME)
    assert rlxray.diagnose(made_run(returns=returns, curves={"entropy": np.exp(-30 * TIME)})) == []


def test_an_on_policy_agent_that_gets_worse_is_not_merely_young():
    assert warnings(made_run(returns=noisy(-RISE), curves={"approx_kl": FLAT + 0.01})) == [
        "no-learning"
    ]
    assert warnings(made_run(returns=noisy(-RISE), curves={"td_loss": FLAT + 1})) == []


@pytest.mark.parametrize("after", [100, 5])
def test_a_fall_at_a_restart(after):
    run = replace(made_run(returns=noisy(np.where(TIME > 0.6, after, RISE))), restarts=(24_000,))
    assert warnings(run)[:1] == ["lost-on-resume"] * (after == 5)


@pytest.mark.parametrize(
    ("rate", "expected"),
    [(FLAT + 0.05, ["task-not-solved"]), (0.3 * TIME**3, []), (RISE / 100, [])],
)
def test_a_success_rate_that_stays_low_sends_the_user_to_the_audit(rate, expected):
    success = (np.random.default_rng(0).random(2000) < rate.repeat(5)).astype(float)
    found = rlxray.diagnose(made_run(returns={"return": noisy(FLAT.repeat(5)), "success": success}))
    assert [
        f.code for f in found if f.severity != "info" and "rlxray audit" in f.advice
    ] == expected


@pytest.mark.parametrize(
    ("ending", "expected"), [("crashed", ["quitting-pays"]), ("goal", []), ("terminated", [])]
)
def test_shorter_episodes_are_quitting_only_if_they_fail(ending, expected):
    lengths = noisy(120 - RISE).clip(2).astype(int)
    columns = {"return": -1.0 * lengths, "reward": -1.0 * lengths, "length": lengths}
    assert (
        warnings(made_run(returns=columns | {"last_reward": FLAT - 1, "ending": [ending] * 400}))
        == expected
    )


def test_the_farmed_term_is_named():
    task, spin = noisy(50 - RISE / 2), noisy(2 * RISE, 1)
    sums = [[("reward_task", a), ("reward_spin", b)] for a, b in zip(task, spin, strict=True)]
    columns = {"return": task, "reward": task + spin, "length": [9] * 400, "ending": ["x"] * 400}
    first = rlxray.diagnose(made_run(returns=columns | {"info_sums": sums}))[0]
    assert (first.code, first.evidence["term"]) == ("misleading-reward", "reward_spin")


def test_a_late_nan_is_not_the_cause_of_an_earlier_collapse_and_points_to_its_own_chart():
    returns = np.r_[np.linspace(0, 200, 100), [200] * 100, [15] * 100]
    curves = {"approx_kl": [0.01] * 195 + [2] * 105, "value_loss": [1.0] * 275 + [np.nan] * 25}
    found = {
        each.code: each for each in rlxray.diagnose(made_run("a", returns, curves, every=1000))
    }
    assert found["non-finite"].chart == "value_loss"
    assert "non-finite" not in {
        found[code].cause for code in ("updates-too-large", "performance-collapse")
    }


@pytest.mark.parametrize("early_successes, blamed", [(2, True), (0, False)])
def test_a_small_rise_is_farming_if_the_few_early_successes_stopped(early_successes, blamed):
    success = np.zeros(400)
    success[:early_successes] = 1
    returns = 0.15 * RISE + np.resize([-10, 10], 400)
    found = rlxray.diagnose(made_run(returns={"return": returns, "success": success}))
    assert ("misleading-reward" in [finding.code for finding in found]) == blamed
