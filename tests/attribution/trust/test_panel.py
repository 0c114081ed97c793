import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr
from toys import Spot, balancer, catcher, linear, spot_agent

import rlxray
from rlxray.attribution.grids import Grid
from rlxray.attribution.trust.judge import Judge
from rlxray.attribution.trust.objects import on_objects
from rlxray.attribution.trust.randomisation import rank_correlation
from rlxray.attribution.trust.verdicts import Randomisation
from rlxray.demo.tour import PONG_CNN, PONG_IFE


@pytest.fixture(scope="module")
def breakout(public):
    agent = rlxray.load_agent(f"{public}:breakout_cnn")
    before = {name: weight.clone() for name, weight in agent.module.state_dict().items()}
    own = {
        "noise": lambda _, frames, __: np.random.default_rng(0).random((len(frames), 17, 17)),
        "shifted": lambda *steps: np.roll(rlxray.saliency_maps(*steps).actor, (8, 8), (1, 2)),
    }
    trust = rlxray.trust_panel(agent, rlxray.rollout(agent, frames=300), own=own)
    assert all(weight.equal(before[name]) for name, weight in agent.module.state_dict().items())
    return trust


def test_a_random_and_a_shifted_map_are_unfaithful_and_off_the_objects(breakout):
    assert breakout.faithfulness["background"] > 2 * breakout.faithfulness["random"]
    assert breakout.objects["actor"].ratios["paddle"] > 3
    for name in ("noise", "shifted"):
        assert breakout.faithfulness[name] < breakout.faithfulness["background"] / 1.5
        assert breakout.objects[name].ratios["paddle"] < 2
        assert breakout.objects[name].distance > breakout.objects["actor"].distance + 5
    assert breakout.verdicts["noise"].level == "unsupported"


def test_an_edge_detector_fails_the_randomisation_check(breakout):
    correlations = breakout.randomisation.correlations
    assert correlations["edges"] == pytest.approx(1)
    assert correlations["sarfa"][-1] < 0.3
    assert breakout.verdicts["edges"].level != "supported"
    assert breakout.faithfulness["edges"] < breakout.faithfulness["actor"] / 1.5


def test_the_area_is_the_one_worked_by_hand():
    weights = np.array([0.1, 0.5, 10, 2])
    agent = linear([-weights, weights], make_env="CartPole-v1")
    states = rlxray.rollout(agent, frames=9, film=False).observations
    trust = rlxray.trust_panel(agent, states)
    order = np.argsort(-np.abs((states - states.mean(0)) * weights))
    # With nine frames, each of the others is a donor once.
    swaps = (states[None] - states[:, None]) * weights
    moved = np.abs(np.take_along_axis(swaps, order[:, None], 2).cumsum(2)).mean((0, 1))
    curve = moved[:2] / moved[-1]
    assert trust.hidden_shares.tolist() == [0.25, 0.5]
    assert trust.curves["actor"] == pytest.approx(curve, rel=1e-3)
    assert trust.faithfulness["actor"] == pytest.approx(curve.mean(), rel=1e-3)


def test_the_share_on_objects_is_the_one_worked_by_hand():
    values = np.zeros((1, 4, 4))
    values[0, 0, 0], values[0, 3, 3] = 1, 3
    ball, noise = np.zeros((2, 1, 8, 8))
    ball[0, 0, :2], noise[0, 6:, 6:] = 1, 1
    found = on_objects(Grid.even(values, (8, 8)), {"ball": ball, "distractors": noise})
    assert found.shares == {"ball": 1 / 8, "distractors": 3 / 4}
    assert found.ratio == (1 / 8) / (2 / 64) and found.distance == pytest.approx(np.hypot(6, 5))


@given(st.integers(1, 20), st.integers(20, 90), st.integers(1, 9), st.integers(0, 99))
def test_moving_a_map_to_other_cells_keeps_its_mass_and_ranks_match_scipy(
    cells, size, stride, seed
):
    one, other = np.random.default_rng(seed).integers(5, size=(2, 1, cells, 20))
    grid = Grid.even(one.astype(float), (size, 33))
    assert grid.pooled(stride).values.sum() == pytest.approx(one.sum(), rel=1e-4)
    assert grid.pixels().sum() == pytest.approx(one.sum(), rel=1e-4)
    expected = spearmanr(one.ravel(), other.ravel()).statistic
    assert rank_correlation(one, other, one >= 0) == pytest.approx(expected)


def test_a_users_boxes_are_placed_through_the_crop():
    def objects(env):
        row, column = env.place(env.steps)
        return {"spot": (row - 6, row + 6, column - 6, column + 6), "nothing": None}

    agent = spot_agent((30, 150, 20, 140))
    trust = rlxray.trust_panel(agent, rlxray.rollout(agent, objects=objects))
    assert trust.objects["jacobian"].shares == {"spot": pytest.approx(0.9, abs=0.1)}
    assert trust.randomisation is None and "layer with weights" in trust.notes[0]
    with pytest.raises(rlxray.InputError, match="Give a box"):
        rlxray.trust_panel(agent, rlxray.rollout(agent, objects=lambda _: {"spot": (1, 2)}))
    forgotten = rlxray.wrap(agent.module, make_env=lambda: Spot(agent.crop))
    assert rlxray.trust_panel(forgotten, rlxray.rollout(forgotten, objects=objects)).objects is None


def test_json_gives_the_two_areas(cli):
    found = json.loads(
        cli("explain", PONG_CNN, "--frames", 80, "--replay-episodes", 0, "--json").stdout
    )
    assert found["trust"]["faithfulness"]["actor"] > 2 * found["trust"]["faithfulness"]["random"]
    assert np.shape(found["saliency"]["sarfa"]) == (80, 17, 17) and found["attention"] is None


def test_too_few_frames_leave_the_panel_out_with_a_reason():
    found = rlxray.explain_agent(balancer(), 2, replay_episodes=0)
    assert found.trust is None and "3 frames" in found.played.labels.notes[0]


def test_a_continuous_sb3_agent_is_randomised_and_an_own_map_is_judged_alike(zoo):
    agent = rlxray.load_agent(zoo / "sac" / "Pendulum-v1_1")
    played = rlxray.rollout(agent, frames=60, film=False)
    own = {"mine": lambda *steps: rlxray.saliency_maps(*steps, reference=played).actor}
    trust = rlxray.trust_panel(agent, played, own=own)
    found = trust.randomisation.correlations
    assert found["mine"].tolist() == found["actor"].tolist() and found["actor"].min() < 0.99


@pytest.mark.parametrize(
    ("correlation", "level", "words"),
    [
        (0.85, "mixed", "much the same map"),
        (-0.85, "supported", "particular to this agent"),
        (np.nan, "mixed", "could not be compared"),
    ],
)
def test_the_verdict_reads_the_correlation_with_its_sign(correlation, level, words):
    areas = {"actor": np.linspace(1, 1.1, 9), "random": np.linspace(0.1, 0.2, 9) ** 2}
    randomised = Randomisation(("head",), {"actor": np.array([correlation])})
    grids = dict.fromkeys(("actor", "motion"), Grid.strided(np.ones((9, 1, 4)), (1, 4), 1))
    areas["motion"], baselines = areas["actor"], dict.fromkeys(grids, "random")
    randomised.correlations["motion"] = np.ones(1)
    verdict = Judge(grids, areas, baselines, {}, randomised).verdicts["actor"]
    assert verdict.level == level and words in verdict.text


def test_a_map_of_the_distractors_is_told_from_a_map_of_the_ball():
    own = {
        "ball": lambda agent, frames, memory: frames == 255,
        "crosses": lambda agent, frames, memory: frames == 160,
    }
    trust = rlxray.trust_panel(catcher(), rlxray.rollout(catcher(), frames=100), own=own)
    assert trust.verdicts["crosses"].level == "unsupported" != trust.verdicts["ball"].level
    assert trust.objects[trust.ranking[0]].ratios["ball"] > 5
    assert trust.advice.startswith("Use") and "crosses" in trust.advice.partition("Do not")[2]


def test_the_demos_agents_look_at_the_ball():
    for path in (PONG_CNN, PONG_IFE):
        agent = rlxray.load_agent(path)
        trust = rlxray.trust_panel(agent, rlxray.rollout(agent, frames=300, seed=5))
        assert min(trust.objects[name].ratios["ball"] for name in ("actor", "background")) > 5
