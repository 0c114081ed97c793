"""The audit, on small tasks whose mistakes are known."""

import json
import os
import random
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import calibration_envs
import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import rlxray
from rlxray.diagnosis.audit.columns import Columns
from rlxray.diagnosis.audit.policies import HELD, RANDOM, constant_policies

TAXI = max(env_id for env_id in gym.registry if env_id.startswith("Taxi-"))
HOSTILE = '<img src=x onerror="window.ran=1">'
# Time must not decide what a busy machine finds.
audit = partial(rlxray.audit_env, steps=12_000, seconds=200)
PLANTED = [
    *("drone:healthy", "drone:hidden-goal", "drone:step-penalty", "drone:costly-energy"),
    *("drone:battery-survives", "drone:wide-actions", "drone:narrow-actions", "drone:dead-rotor"),
    *("drone:uint8-space", "drone:reused-array", "drone:nan-reward", "drone:tiny-inputs"),
    *("shop:noisy", "shop:ignored-order", "shop:narrow-space", "shop:huge-reward", "shop:endless"),
    *("grid:healthy", "grid:step-penalty", "grid:limit-terminates", "market:costly-trades"),
    *("market:raw-price", "pixels:healthy", "pixels:divided-twice"),
]


def warned(found):
    return [finding.code for finding in found if finding.severity != "info"]


def outcome(found, code):
    return next(check for check in found.checks if check.code == code)


class Walk(gym.Env):
    """A plain task for tests to spoil. `act` runs before each step."""

    observation_space, action_space = spaces.Box(-50, 50, (1,)), spaces.Discrete(2)

    def __init__(self, act=lambda env: None):
        self.act = act

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.time = self.start(), 0
        return np.float32([self.x]), {}

    def start(self):
        return self.np_random.uniform(-1, 1)

    def step(self, action):
        self.time += 1
        self.act(self)
        self.x += action - 0.5
        return np.float32([self.x]), float(self.x > 0), False, self.time == 30, {}


@pytest.mark.parametrize("case", PLANTED)
def test_a_planted_mistake_is_the_only_warning(case):
    task, variant = case.split(":")
    code = calibration_envs.VARIANTS[task][variant]
    steps = {"endless": 20_000, "healthy": 3000}.get(
        variant, 12_000 if "hidden" in variant else 4000
    )
    assert warned(audit(partial(calibration_envs.make, task, variant), steps=steps)) == [
        code
    ] * bool(code)


@pytest.mark.parametrize(
    "env_id",
    ["CartPole-v1", "MountainCar-v0", TAXI, "Blackjack-v1", "Pendulum-v1", "Hopper-v5"],
)
def test_standard_tasks_are_quiet(env_id):
    found = audit(env_id, steps=6000)
    assert (warned(found), found.subject) == ([], env_id)
    assert 0 < found.steps <= 6000


def test_a_leak_is_named_and_its_experiment_repeats():
    class Hot(Walk):
        heat = 0.0

        def start(self):
            return self.heat

    make_env = partial(Hot, lambda env: setattr(env, "heat", env.heat + 0.25))
    (leak,) = [f for f in audit(make_env, steps=3000, seed=3) if f.code == "reset-leak"]
    assert "With seed 3" in leak.message and "`heat` starts at 0, and then at 7.5" in leak.message
    env = make_env()
    first, _ = env.reset(seed=leak.evidence["seed"])
    for action in leak.evidence["actions"]:
        env.step(action)
    assert (first[0], env.reset(seed=3)[0][0]) == (0, 7.5)


@pytest.mark.parametrize("source", ["numpy", "python", "own", "own, seeded once", "anew"])
def test_other_generators_are_no_leak(source):
    class Unseeded(Walk):
        def __init__(self):
            super().__init__()
            self.rng = np.random.default_rng(5 if "once" in source else None)

        def start(self):
            draws = {"numpy": np.random, "python": random, "anew": np.random.default_rng()}
            return draws.get(source, self.rng).random()

    found = audit(Unseeded, steps=3000)
    assert warned(found) == [] and outcome(found, "unseeded").status == "fired"


def test_normalisers_and_float64_are_no_fault():
    def make_env():
        env = gym.wrappers.NormalizeReward(gym.wrappers.NormalizeObservation(Walk()))
        return gym.wrappers.TransformObservation(env, np.float64, env.observation_space)

    found = audit(make_env, steps=3000)
    assert warned(found) == [] and outcome(found, "reset-leak").status == "passed"


def test_a_goal_that_ends_costly_steps_is_not_quitting():
    class Corridor(Walk):
        def step(self, action):
            observation, _, _, truncated, info = super().step(action)
            return observation, -1.0, bool(self.x > 2), truncated, info

    found = audit(Corridor, steps=4000)
    assert warned(found) == [] and "is_success" in outcome(found, "quitting-pays").text


def test_a_time_limit_that_the_agent_sees_may_terminate():
    def make_env():
        env = calibration_envs.make("market", "limit-terminates")
        return gym.wrappers.TimeAwareObservation(
            gym.wrappers.TimeLimit(env, 100), normalize_time=True
        )

    assert warned(audit(make_env, steps=4000)) == []


def test_an_energy_cost_is_found_without_its_term():
    def make_env():
        env = calibration_envs.make("drone", "costly-energy")
        step = env.step
        env.step = lambda action: (*step(action)[:4], {})
        return env

    (found,) = [f for f in audit(make_env, steps=4000) if f.severity != "info"]
    # 2·E[a₁² + a₂²] = 4/3 for uniform actions.
    assert (found.code, found.evidence["size"]) == ("dominant-term", pytest.approx(4 / 3, rel=0.1))


def test_masked_actions_are_never_played():
    class Masked(Walk):
        def action_masks(self):
            return np.array([self.x > -2, self.x < 2])

        def step(self, action):
            assert self.action_masks()[action]
            return super().step(action)

    assert "env-raises" not in warned(audit(Masked, steps=2000))


LEAVES = st.sampled_from(
    [
        *(
            spaces.Discrete(3, start=-1),
            spaces.MultiDiscrete([[2, 3], [4, 2]]),
            spaces.MultiBinary(3),
        ),
        *(
            spaces.Box(-2, 5, (2, 2)),
            spaces.Box(-np.inf, np.inf, (1,)),
            spaces.Box(3, np.inf, (2,)),
        ),
        spaces.Box(0, 9, (2,), np.int32),
    ]
)
SPACES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, min_size=1, max_size=3).flatmap(
        lambda parts: st.sampled_from(
            [spaces.Tuple(parts), spaces.Dict({f"k{k}": part for k, part in enumerate(parts)})]
        )
    ),
    max_leaves=5,
)


@given(SPACES, st.integers(0, 99))
def test_every_policy_acts_inside_any_space(space, seed):
    columns = Columns(space, "action")
    for policy in (RANDOM, HELD, *constant_policies(columns)):
        action = columns.value(next(policy.actions(columns, seed)))
        assert space.contains(action)
        assert space.contains(columns.value(columns.row(columns.arrays(action))))


def fail(env):
    if env.time == 7:
        raise KeyError(HOSTILE)


def spin(env):
    while env.time == 7:
        pass


@pytest.fixture(params=["process", "thread"])
def either_way(request):
    """Beside another thread, the audit does not fork."""
    over = threading.Event()
    other = threading.Thread(target=over.wait)
    if request.param == "thread":
        other.start()
    yield
    over.set()
    if other.ident:
        other.join()


@pytest.mark.parametrize(
    ("make_env", "code", "said"),
    [
        (partial(Walk, fail), "env-raises", "at step 7, the environment raised KeyError in fail"),
        (partial(Walk, spin), "env-hangs", "at step 7, the environment hung in spin"),
        (partial(Walk, lambda _: sys.exit(1)), "env-raises", "raised SystemExit"),
        (lambda: 1 / 0, "env-raises", "While it was being made"),
        (
            lambda: gym.wrappers.TransformReward(Walk(), lambda _: None),
            "env-raises",
            "None as the reward",
        ),
        (
            lambda: gym.wrappers.TransformReward(Walk(), lambda _: np.nan),
            "non-finite",
            "the reward",
        ),
        (
            lambda: gym.wrappers.TransformObservation(Walk(), lambda o: [1, 2], None),
            "space-mismatch",
            "has the shape (2,), and its space (1,)",
        ),
    ],
)
def test_a_breakdown_is_a_finding(either_way, make_env, code, said):
    before = random.getstate(), np.random.get_state()[1].tolist(), threading.active_count()
    first = audit(make_env, steps=500, timeout=1)[0]
    assert (first.code, first.severity) == (code, "error") and said in first.message
    assert before == (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        threading.active_count(),
    )


def test_what_cannot_be_audited_is_refused():
    class Wordy(Walk):
        observation_space = spaces.Text(5)

    for env, said in ((Wordy, "is a Text"), ("CartPol-v1", "Did you mean"), (Walk(), "a function")):
        with pytest.raises(rlxray.InputError, match=said):
            audit(env)


def test_a_slow_environment_keeps_to_the_time_and_passes_nothing_untested():
    began = time.monotonic()
    found = rlxray.audit_env(partial(Walk, lambda _: time.sleep(0.1)), seconds=0.5)
    assert found.steps < 20 and time.monotonic() - began < 20
    assert outcome(found, "dead-action").status == outcome(found, "bad-scale").status == "skipped"


SCRIPT = """
import os, sys, gymnasium as gym
from calibration_envs import make
def costly():
    assert "torch" not in sys.modules
    print("noise")
    return make("drone", "costly-energy")
def crashing():
    env = make("drone")
    env.step = lambda action: os.kill(os.getpid(), 9)
    return env
"""


def test_the_command_needs_no_torch_and_outlives_a_crash(tmp_path):
    (tmp_path / "envs.py").write_text(SCRIPT)

    def run(*words):
        command = [sys.executable, "-m", "rlxray", "audit", *words, "--json", "--steps", "3000"]
        paths = {"PYTHONPATH": str(Path(calibration_envs.__file__).parent)}
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, env=os.environ | paths)
        return done.returncode, json.loads(done.stdout)

    code, said = run("envs.py:costly")
    assert (code, said["findings"][0]["evidence"]["term"]) == (1, "energy")
    assert said["policies"][0]["reward_terms"]["energy"] == pytest.approx(-4 / 3, rel=0.1)
    assert "ended its process" in run("envs.py:crashing")[1]["findings"][0]["message"]


def test_the_page(open_page, tmp_path):
    def make_env():
        env = calibration_envs.make("drone", "costly-energy")
        move = env.move

        def renamed(action):
            terms, *rest = move(action)
            return {HOSTILE if k == "progress" else k: v for k, v in terms.items()}, *rest

        env.move = renamed
        return env

    page = open_page(rlxray.write_report(tmp_path / "audit.html", audit(make_env, steps=3000)))
    page.click("text=Show the evidence")
    assert HOSTILE in page.inner_text(".pointed") and page.evaluate("window.ran") is None
    assert "crashed" in page.inner_text("#audit-returns")
    assert page.locator("#audit-features tr").count() == 8


class Corridor(gym.Env):
    """Action 0 waits. Reaching either end finishes the episode, and the right one is the goal."""

    observation_space, action_space = spaces.Box(-9, 9, (1,)), spaces.Discrete(3)

    def __init__(self, crash=-1, alive=0.0, swapped=False, delay=0):
        self.crash, self.alive, self.swapped, self.delay = crash, alive, swapped, delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.time, self.queue = self.np_random.uniform(-1, 1), 0, [0] * self.delay
        return np.float32([self.x]), {}

    def step(self, action):
        self.queue.append(action)
        self.x, self.time = self.x + (0, -1, 1)[self.queue.pop(0)], self.time + 1
        won, crashed = bool(self.x > 5), bool(self.x < -5)
        flags = [won or crashed, self.time == 40 and not (won or crashed)]
        reward, info = (
            won + self.crash * crashed + self.alive,
            {"is_success": won, "crashed": crashed},
        )
        return np.float32([self.x]), reward, *flags[:: -1 if self.swapped else 1], info


@pytest.mark.parametrize(
    ("options", "codes"),
    [
        ({}, []),
        ({"crash": 0.5}, ["misleading-reward"]),
        ({"swapped": True}, ["timeout-as-terminal"]),
        ({"delay": 3}, ["hidden-state"]),
    ],
)
def test_slips_of_the_reward_the_flags_and_the_timing(options, codes):
    assert warned(audit(partial(Corridor, **options), steps=24_000)) == codes


def test_a_bonus_that_waiting_farms_is_named_and_can_be_replayed():
    [found] = [f for f in audit(partial(Corridor, alive=2)) if f.code == "misleading-reward"]
    env = Corridor(alive=2)
    env.reset(seed=found.evidence["seed"])
    assert sum(env.step(action)[1] for action in found.evidence["actions"]) == 80


def test_wrappers_neither_raise_an_alarm_nor_hide_a_fault():
    assert not warned(audit(lambda: gym.wrappers.NormalizeObservation(Corridor()), steps=24_000))
    wide = np.full(1, 100, np.float32)
    found = audit(
        lambda: gym.wrappers.ClipAction(
            gym.wrappers.RescaleAction(gym.make("Pendulum-v1"), -wide, wide)
        ),
        steps=2000,
    )
    assert "action-scale" in warned(found)


class Dock(gym.Env):
    """A point is steered to a goal, and is paid for its progress."""

    observation_space, action_space = spaces.Box(-9, 9, (3,)), spaces.Box(-1, 1, (1,))

    def __init__(self, sign=1, least=-1):
        self.sign, self.least = sign, least

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.goal, self.time = 0.0, self.np_random.uniform(0.4, 0.6), 0
        return np.float32([self.x, self.goal, 1]), {}

    def step(self, action):
        move = max(0.2 * np.interp(action[0], [self.least, 1], [-1, 1]), -0.5 - self.x)
        self.x, self.time = self.x + move, self.time + 1
        won = bool(self.x > self.goal)
        seen = np.float32([self.x, self.goal, 1 - self.time / 30])
        return seen, self.sign * move + won, won, self.time == 30, {"is_success": won}


def test_a_reward_for_progress_with_the_wrong_sign():
    assert audit(Dock, steps=6000) == []
    (found,) = audit(partial(Dock, sign=-1), steps=6000)
    assert found.code == "misleading-reward" and "Approaching the goal costs" in found.message
    env = Dock(sign=-1)
    env.reset(seed=found.evidence["seed"])
    steps = [env.step(action) for action in found.evidence["actions"]]
    assert sum(step[1] for step in steps) == pytest.approx(0.5) and not steps[-1][4]["is_success"]


def test_half_of_a_range_that_is_clipped_away_and_a_feature_that_only_a_reset_sets():
    found = audit(partial(Dock, least=0))
    assert [(each.code, each.severity) for each in found] == [("dead-action", "info")]
    assert "anywhere from -1 to 0." in found[0].message
    assert any(note.startswith("A reset changes observation[1], and") for note in found.notes)
