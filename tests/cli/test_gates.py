"""Exit codes for CI."""

import json
import os
import subprocess
import sys

import pytest

AGENTS = """
import gymnasium as gym
from toys import balancer

class Graded(gym.Wrapper):
    def reset(self, *, seed=None, options=None):
        self.even = seed is not None and seed % 2 == 0
        return self.env.reset(seed=seed)

    def step(self, action):
        return *self.env.step(action)[:4], {"is_success": True} if self.even else {}

plain = lambda: balancer(name="Λ")
graded = lambda: balancer(make_env=lambda: Graded(gym.make("CartPole-v1")))
"""


@pytest.fixture
def agents(cli, tmp_path):
    (tmp_path / "a.py").write_text(AGENTS, "utf-8")


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        ("a.py:plain --min-return 20", 0, "Passed: the mean return of 20 meets the required 20."),
        ("a.py:plain --min-return 20.5", 1, "Failed: the mean return of 20 misses"),
        ("a.py:plain --min-return nan", 2, ""),
        ("a.py:graded --min-success 0.5", 0, "Passed: the success rate of 0.5"),
        ("a.py:graded --min-success 0.6 --min-return 1 -o a.html", 1, "Passed: the mean"),
        ("a.py:plain --min-success 0", 2, ""),
        ("a.py:graded --min-success 90", 2, ""),
    ],
)
def test_a_missed_minimum_exits_with_1(cli, agents, words, code, said):
    result = cli("evaluate", *words.split(), "--episodes", 4, "--max-steps", 20)
    assert result.exit_code == code and result.stdout.startswith(said)


def test_json_has_the_gates(cli, agents):
    result = cli("evaluate", "a.py:graded", "--max-steps", 5, "--min-success", 1, "--json")
    numbers = json.loads(result.stdout)
    assert (result.exit_code, numbers["success_rate"]) == (1, 0.5)
    assert [gate["passed"] for gate in numbers["gates"]] == [False]


def test_strict_fails_a_run_that_cannot_be_judged(cli, tmp_path):
    for name, count in (("short", 3), ("long", 300)):
        rows = "".join(f"{step},{step}\n" for step in range(count))
        (tmp_path / f"{name}.csv").write_text(f"step,return\n{rows}")
    assert cli("check", "short.csv").exit_code == 0
    assert cli("check", "long.csv", "--strict").exit_code == 0
    assert cli("check", "long.csv", "short.csv", "--strict").exit_code == 1


def test_strict_fails_a_young_run_that_has_not_learned_and_a_starved_audit(cli, tmp_path):
    rows = "".join(f"{step},{step % 2}\n" for step in range(300))
    (tmp_path / "flat.csv").write_text(f"step,return\n{rows}")
    for words in (("check", "flat.csv"), ("audit", "CartPole-v1", "--steps", 10)):
        lenient, strict = cli(*words), cli(*words, "--strict")
        assert (lenient.exit_code, strict.exit_code) == (0, 1)
        assert " fails --strict: " in strict.stdout.splitlines()[-1]
    assert cli("audit", "CartPole-v1", "--strict").exit_code == 0


def test_a_pipe_in_a_windows_code_page_gets_every_line(tmp_path):
    (tmp_path / "Λ.csv").write_text("step,return\n1,2\n2,3\n")
    words = sys.executable, "-m", "rlxray", "check", tmp_path / "Λ.csv"
    done = subprocess.run(
        words, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True
    )
    assert done.returncode == 0 and done.stdout.startswith(rb"\u039b: too little data")


def test_a_command_keeps_waiting_threads_from_spinning(tmp_path):
    (tmp_path / "show.py").write_text("import os; print(os.environ['OMP_WAIT_POLICY'])")
    plain = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"}
    words = sys.executable, "-m", "rlxray", "--plugin", tmp_path / "show.py", "check", "--help"
    for given, expected in (({}, "passive"), ({"OMP_WAIT_POLICY": "active"}, "active")):
        done = subprocess.run(words, env=plain | given, capture_output=True, text=True)
        assert done.stdout.startswith(expected)
