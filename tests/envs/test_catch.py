import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from toys import catcher

import rlxray
from rlxray.envs.camera import decode_picture
from rlxray.envs.make import env_maker, open_env
from rlxray.envs.objects import as_mask, known_objects
from rlxray.rollouts.random_play import random_agent


def test_importing_rlxray_registers_it_without_torch():
    code = "import sys, rlxray, gymnasium; gymnasium.make('rlxray/Catch-v0').reset()"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], check=True)


def test_it_follows_gymnasium():
    check_env(gym.make("rlxray/Catch-v0", render_mode="rgb_array").unwrapped)


def test_perfect_play_scores_one_and_random_play_little():
    assert rlxray.evaluate(catcher(), 500).mean == 1
    assert 0.1 < rlxray.evaluate(random_agent(catcher()), 1500).mean < 0.2


def test_the_masks_are_exactly_the_lit_pixels():
    played = rlxray.rollout(catcher(), episodes=10)
    for frame, masks in zip(played.observations[..., 0], played.objects, strict=True):
        assert (masks["ball"].sum(), masks["paddle"].sum()) == (16, 36)
        assert np.array_equal(masks["ball"] | masks["paddle"], frame == 255)
        assert np.array_equal(masks["distractors"], (frame > 0) & (frame < 255))
    assert (played.objects[0]["distractors"] != played.objects[1]["distractors"]).any()


@pytest.mark.parametrize(
    ("name", "colours"),
    [
        (
            "pong_gru",
            {"ball": (236, 236, 236), "paddle": (92, 186, 92), "opponent": (213, 130, 74)},
        ),
        ("breakout_cnn", {"ball": (200, 72, 72), "paddle": (200, 72, 72)}),
    ],
)
def test_boxes_from_atari_memory_lie_on_the_drawn_objects(public, name, colours):
    played = rlxray.rollout(rlxray.load_agent(f"{public}:{name}"), frames=200, skip=30)
    for thing, colour in colours.items():
        covered = []
        for screen, found in zip(played.screens, played.objects, strict=True):
            mask = as_mask(found[thing], (210, 160), (0, 210, 0, 160), (210, 160)) > 0
            if mask.any():
                covered.append((decode_picture(screen)[mask] == colour).all(1).mean())
        assert len(covered) > 100 and np.mean(covered) > 0.7, (thing, np.mean(covered))


def test_enduros_cars_are_found_by_day_on_ice_and_at_night():
    with open_env(env_maker("EnduroNoFrameskip-v4")) as env:
        env.reset(seed=0)
        others = []
        for frame in range(1, 9001):
            env.step(1)
            if frame % 100 == 0:
                found = known_objects(env)(env)
                rows, columns = np.nonzero(found["car"])
                # The player's car is 16 × 11, at the bottom, where the road's end may cut it.
                assert rows.min() > 130 and 5 < np.ptp(rows) < 14 and 10 < np.ptp(columns) < 22
                others.append(found["other cars"].sum())
    assert np.mean(np.array(others) > 0) > 0.7 and max(others) < 500


def test_the_boxers_are_found_and_follow_the_joystick():
    with open_env(env_maker("BoxingNoFrameskip-v4")) as env:
        env.reset(seed=0)
        find, places = known_objects(env), []
        for _ in range(2):
            for _ in range(20):
                env.step(env.unwrapped.get_action_meanings().index("DOWN"))
            masks = find(env)
            assert all(150 < mask.sum() < 500 for mask in masks.values())
            places.append(np.nonzero(masks["boxer"])[0].mean())
    assert places[1] > places[0] + 5
