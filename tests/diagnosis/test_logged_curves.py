"""The checks on running means, such as other libraries log."""

import numpy as np
import pytest
from made_runs import made_run

import rlxray

TIME = np.linspace(0, 1, 200)
RISE = 100 * np.minimum(3 * TIME, 1)


def diagnosed(returns, noise=1.0, settings=None, **curves):
    """Over five million steps."""
    returns = returns + np.random.default_rng(0).normal(0, noise, 200)
    curves = {"episode_return": returns, **curves}
    return rlxray.diagnose(made_run(curves=curves, every=25_000, settings=settings))


def codes(found):
    return {finding.code: finding.severity for finding in found}


def outcome(found, code):
    return next(check for check in found.checks if check.code == code)


def test_a_tiny_bump_on_a_flat_return_is_no_collapse():
    bump = -50 + 0.02 * (abs(TIME - 0.4) < 0.1)
    assert codes(diagnosed(bump, noise=1e-4)) == {"no-learning": "warning"}


def test_a_climb_after_high_first_points_is_learning_and_a_fall_alone_is_not():
    assert codes(diagnosed(np.interp(TIME, [0, 0.05, 0.1, 1], [-1, -2, -30, -5]))) == {}
    assert "no-learning" in codes(diagnosed(np.interp(TIME, [0, 0.1, 1], [-1, -30, -30])))


def test_entropy_is_not_blamed_if_it_is_a_constant_or_the_return_tripled():
    assert outcome(diagnosed(0 * TIME, entropy=0 * TIME), "entropy-collapse").status == "skipped"
    tripled = np.interp(TIME, [0, 0.4, 1], [20, 20, 60])
    falling = 0.69 * np.exp(-40 * TIME)
    assert codes(diagnosed(tripled, entropy=falling)) == {"entropy-collapse": "info"}
    assert codes(diagnosed(0 * TIME + 20, entropy=falling))["entropy-collapse"] == "warning"


def test_a_world_models_kl_is_not_the_policys():
    assert codes(diagnosed(RISE, kl=3 + 0 * TIME)) == {"updates-too-large": "warning"}
    assert codes(diagnosed(RISE, kl=3 + 0 * TIME, prior_entropy=TIME, image_loss=TIME)) == {}


def test_a_clipped_gradient_norm_cannot_pass():
    found = outcome(diagnosed(RISE, grad_norm=np.minimum(0.1 + TIME, 0.5)), "exploding-gradients")
    assert found.status == "skipped" and "already clipped, at 0.5" in found.text


def test_no_problem_found_needs_most_checks():
    assert diagnosed(RISE).verdict == "no warning, but only 5 of 26 checks could run"


@pytest.mark.parametrize("algorithm, replays", [("A2C", False), ("DQN", True), ("mine", False)])
def test_advice_fits_the_algorithm(algorithm, replays):
    [finding] = diagnosed(RISE * (TIME < 0.7), settings={"algo": algorithm})
    assert finding.code == "performance-collapse" and ("replay" in finding.advice) == replays


def test_repeated_collapses_are_told_with_the_best_stretch():
    dips = (abs(TIME - 0.5) < 0.02) | (abs(TIME - 0.7) < 0.02)
    [finding] = diagnosed(np.where(dips, 5, RISE))
    assert (finding.code, finding.severity, finding.evidence["falls"]) == (
        "unstable-training",
        "info",
        2,
    )


def test_the_zoos_hopper_is_unstable(zoo):
    assert codes(rlxray.diagnose(rlxray.open_run(zoo / "ppo/Hopper-v3_1"))) == {
        "unstable-training": "info"
    }


def test_growing_noise_is_told_from_the_std_or_from_a_gaussians_entropy():
    std = 1 + 6 * TIME
    for curves in {"action_std": std}, {"entropy": 6 * (1.42 + np.log(std))}:
        [finding] = diagnosed(RISE, **curves)
        assert finding.code == "growing-std"
        assert finding.evidence["growth"] == pytest.approx(6.7, abs=0.1)
    assert codes(diagnosed(RISE, action_std=0.1 + 0.5 * TIME)) == {}


def test_a_spike_in_the_value_loss_is_a_warning_only_if_it_lasts():
    assert codes(diagnosed(RISE, value_loss=1e5 * np.exp(-20 * TIME))) == {}
    for at, severity in (100, "info"), (197, "warning"):
        loss = np.where(np.arange(200) == at, 1e9, 1.0)
        assert codes(diagnosed(RISE, value_loss=loss)) == {"reward-spike": severity}


def test_nan_before_learning_begins_is_no_fault_and_nan_afterwards_is():
    assert codes(diagnosed(RISE, loss=np.where(TIME < 0.1, np.nan, 1))) == {}
    assert codes(diagnosed(RISE, loss=np.where(TIME > 0.9, np.nan, 1))) == {"non-finite": "error"}


def test_learning_within_the_first_points_of_a_long_log_counts():
    quick = np.interp(TIME, [0, 0.01, 0.03, 1], [4, 6.3, 6.6, 6.7])
    assert codes(diagnosed(quick, noise=0.003)) == {}


def test_a_flat_log_that_begins_late_is_not_judged(tmp_path):
    rows = [(5_000_000 + 10_000 * k, 400 + k % 3) for k in range(100)]
    np.savetxt(tmp_path / "log.csv", rows, delimiter=",", header="step,return", comments="")
    assert outcome(rlxray.diagnose(rlxray.open_run(tmp_path)), "no-learning").status == "skipped"


ISAAC = {"Loss/surrogate": TIME, "Train/mean_reward": RISE}


def test_a_penalty_is_weighed_against_the_same_terms_at_both_ends():
    def finding(tracking):
        terms = {"action_rate": -2 + TIME, "alive": 1 + 0 * TIME, "height": tracking}
        [found] = diagnosed(RISE, **ISAAC, **{f"Episode_Reward/{k}": v for k, v in terms.items()})
        return found

    stuck, growing = finding(0.2 + 1e-4 * TIME), finding(0.2 + 0.2 * TIME)
    assert (stuck.code, stuck.severity, growing.severity) == ("dominant-term", "warning", "info")
    assert "not constant came to 0.2. " in stuck.message and "come to 0.2. " in stuck.message


def test_a_plateau_and_a_term_that_never_pays_are_told():
    terms = {"Episode_Reward/grasp": 0 * TIME, "Episode_Reward/reach": TIME}
    found = diagnosed(RISE, **ISAAC, **terms)
    assert "`grasp` stayed at 0" in outcome(found, "dominant-term").text
    # RISE comes within a tenth of its end at 0.3 of the run.
    assert "levelled off at step 1,525,000" in outcome(found, "no-learning").text
    assert "levelled" not in outcome(diagnosed(100 * TIME), "no-learning").text
    assert "watch(runner)" in outcome(found, "dormant-units").text


def test_a_fall_is_put_down_to_survival_only_if_a_step_costs_less():
    lengths = 20 + 200 * TIME
    for cost, blamed in ((2 - TIME, True), (1 + TIME, False)):
        [found] = diagnosed(-cost * lengths, episode_length=lengths)
        assert ("surviving longer" in found.message) == blamed


def test_a_logged_mean_stands_in_for_an_episode_column():
    run = made_run(curves={"episode_return": RISE, "episode_length": TIME})
    assert run.curve("length").values.tolist() == TIME.tolist()
    assert run.curve("return").values.tolist() == RISE.tolist()


@pytest.mark.parametrize("given, read", [("9e-1", 0.9), (0.9, 0.9), ("auto", None), ("nan", None)])
def test_a_setting_is_a_number_even_as_text(given, read):
    assert made_run(settings={"agent": {"Gamma": given}}).number("gamma") == read
