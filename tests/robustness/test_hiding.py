import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_rel
from toys import balancer, catcher

import rlxray
from rlxray._internal.progress import silent
from rlxray.attribution.trust.suspects import suspect_regions
from rlxray.explain.shortcut import check_shortcut
from rlxray.robustness.hide_region import control_boxes

PADDLE_ROW = (81, 84, 0, 84)


def test_hiding_the_paddle_costs_what_a_paired_test_says():
    test = rlxray.hide_region(catcher(), PADDLE_ROW, 60)
    expected = ttest_rel(test.returns, test.clean.returns).confidence_interval()
    assert (test.change.low, test.change.high) == pytest.approx(tuple(expected))
    assert test.change.value < -0.5 < test.control_change.value and test.matters
    assert not rlxray.hide_region(catcher(), (0, 3, 0, 20), 60).matters


@given(st.data())
def test_a_control_has_the_same_shape_and_lies_apart_if_there_is_room(data):
    edges = st.lists(st.integers(0, 30), min_size=2, max_size=2, unique=True).map(sorted)
    top, bottom, left, right = box = (*data.draw(edges), *data.draw(edges))
    taken = np.zeros((30, 30), bool)
    taken[top:bottom, left:right] = True
    room = max(top, 30 - bottom) >= bottom - top or max(left, 30 - right) >= right - left
    for t, b, start, end in control_boxes(box, (30, 30), 5, np.random.default_rng(0)):
        assert taken[t:b, start:end].shape == (bottom - top, right - left)
        assert taken[t:b, start:end].any() != room


def test_a_feature_is_hidden_by_name():
    assert rlxray.hide_region(balancer(), "pole angular velocity", 12).costs
    with pytest.raises(rlxray.InputError, match="Did you mean 'pole angle'"):
        rlxray.hide_region(balancer(), "pole angel")


def test_the_command_takes_a_box_as_people_write_it(cli, tmp_path):
    (tmp_path / "a.py").write_text("from toys import catcher")
    for text in ("81,84,0,84", "81:84, 0:84", "(81, 84, 0, 84)"):
        found = json.loads(cli("evaluate", "a.py:catcher", "--hide", text, "--json").stdout)
        assert found["mean"] == 1 and found["hidden"]["region"] == list(PADDLE_ROW)
    for text in ("0,99,0,5", "5,1,0,5", "1,2,3", "paddle"):
        result = cli("evaluate", "a.py:catcher", "--hide", text)
        assert result.exit_code == 2 and "TOP,BOTTOM,LEFT,RIGHT" in result.stderr


@pytest.fixture(scope="module")
def study():
    return rlxray.hint_study(catcher(), rounds=1, frames=1000)


def shortcuts(agent, objects_known):
    played = rlxray.rollout(agent, frames=130)
    maps = rlxray.saliency_maps(agent, played.observations)
    played = played if objects_known else replace(played, objects=None)
    return check_shortcut(agent, played, maps, 0, silent)[0]


@pytest.mark.parametrize("objects_known", [True, False])
def test_the_shortcut_fires_on_the_hint_student_alone(study, objects_known):
    (finding,) = shortcuts(study.hinted, objects_known)
    _, bottom, _, right = finding.evidence["region"]
    assert finding.code == "shortcut" and bottom <= 12 and right <= 24
    assert shortcuts(study.control, objects_known) == []
    assert shortcuts(catcher(), objects_known) == []


def test_what_only_passes_near_a_display_stays_out_of_its_box():
    frames, rng = np.zeros((100, 1, 84, 84), np.uint8), np.random.default_rng(0)
    frames[rng.random(100) < 0.4, :, 3:8, 3:8] = 255
    for frame, top in zip(frames, rng.integers(12, 40, 100), strict=True):
        frame[:, top : top + 8, 10:12] = 255
    agent = rlxray.wrap(lambda x: x[:, 0, 3:8, 3:8].mean((1, 2))[:, None] * [1, -1], "logits")
    maps = rlxray.saliency_maps(agent, frames)
    played = replace(rlxray.rollout(catcher(), frames=100, film=False), observations=frames)
    assert [box for box, _ in suspect_regions(played, maps)] == [(3, 8, 3, 8)]
