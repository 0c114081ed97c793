"""No secret is recorded, and none leaves by the page, JSON or the terminal."""

import json
import string

import gymnasium as gym
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rlxray
from rlxray._internal.privacy import HIDDEN, without_secrets

SECRET = "q7Zr9wXk2LmP"
HOLDERS = {
    "nested": lambda secret: {"wandb": {"api_key": secret}},
    "wandb_key": lambda secret: {"wandb_key": secret},
    "aws": lambda secret: {"aws_access_key_id": secret},
    "camel": lambda secret: {"hfToken": secret},
    "passwd": lambda secret: {"PASSWD": secret},
    "auth": lambda secret: {"auth": ["me", secret]},
    "argv": lambda secret: {"argv": ["train.py", "--token", secret]},
    "command": lambda secret: {"command": f"python train.py --api-key={secret} --lr 3"},
    "records": lambda secret: {"loggers": [{"token": secret}]},
    "variables": lambda secret: {"env_vars": [{"name": "WANDB_API_KEY", "value": secret}]},
    "address": lambda secret: {"storage": f"postgresql://me:{secret}@db/optuna"},
    "home": lambda secret: {"data": f"/home/{secret}/data"},
    "windows": lambda secret: {"data": f"C:\\Users\\{secret}\\data"},
}
SETTINGS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


def record(folder, settings):
    with rlxray.Recorder(folder, settings=settings) as recorder:
        env = recorder.watch(gym.make("CartPole-v1", max_episode_steps=2))
        for seed in range(3):
            env.reset(seed=seed), env.step(0), env.step(0)


def everything_shown(cli, tmp_path, path):
    said = [cli(*words, path) for words in (["check"], ["report"], ["report", "--json"])]
    assert [each.exit_code for each in said] == [0, 0, 0]
    return "".join(each.output for each in said) + (tmp_path / "rlxray-report.html").read_text()


@given(
    st.sampled_from(list(HOLDERS)),
    st.text(string.ascii_letters + string.digits, min_size=4, max_size=30),
    SETTINGS,
    st.lists(st.sampled_from(["dict", "list"]), max_size=4),
)
def test_a_secret_is_hidden_wherever_it_lies(holder, tail, other, layers):
    settings = HOLDERS[holder](SECRET + tail)
    for layer in layers:
        settings = [other, settings] if layer == "list" else {"a": other, "b": settings}
    assert SECRET not in repr(without_secrets(settings))


@given(SETTINGS)
def test_guarding_twice_changes_nothing_more(settings):
    assert without_secrets(once := without_secrets(settings)) == once


def test_usual_settings_are_left_alone():
    settings = {
        "obs_key": "pixels",
        "pad_token_id": 50256,
        "max_tokens": 512,
        "eos_token": "</s>",
        "env_id": "MiniGrid-DoorKey-8x8-v0",
        "keys": ["observation", "goal"],
        "net_arch": [64, 64],
        "notes": "lr=0.001, gamma: 0.99",
    }
    assert without_secrets(settings) == settings


def test_no_secret_is_recorded(tmp_path):
    record(tmp_path, {"gamma": 0.9} | {name: hold(SECRET) for name, hold in HOLDERS.items()})
    assert not [f for f in tmp_path.rglob("*.*") if SECRET.encode() in f.read_bytes()]
    settings = rlxray.open_run(tmp_path).settings
    assert (settings["gamma"], settings["wandb_key"]) == (0.9, {"wandb_key": HIDDEN})


def test_secrets_that_older_runs_stored_are_not_shown_and_do_not_split_seeds(cli, tmp_path):
    for seed in (1, 2):
        record(folder := tmp_path / "runs" / f"seed{seed}", {})
        start = json.loads((file := folder / "starts" / "001.json").read_text())
        start["settings"] = {"seed": seed, **HOLDERS["nested"](f"{SECRET}{seed}")}
        start["settings"] |= {name: hold(SECRET) for name, hold in HOLDERS.items()}
        file.write_text(json.dumps(start))
    assert SECRET not in everything_shown(cli, tmp_path, "runs")
    assert len(rlxray.compare(rlxray.open_runs("runs")).groups) == 1


def test_secrets_in_imported_logs_are_not_shown(cli, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    (folder / "progress.csv").write_text("timesteps_total,episode_reward_mean\n1,2\n2,3\n")
    (folder / "params.json").write_text(json.dumps({k: h(SECRET) for k, h in HOLDERS.items()}))
    (folder / "args.yml").write_text(f"wandb_api_key: {SECRET}\nlr: 0.125")
    shown = everything_shown(cli, tmp_path, "logs")
    assert SECRET not in shown and "0.125" in shown


def test_terminal_escapes_stay_text(cli, tmp_path):
    (folder := tmp_path / "\x1b[2Jrun").mkdir()
    (folder / "progress.csv").write_text("step,\x1b]0;title\x07loss\n1,2\n2,nan\n")
    said = cli("check", folder).output + cli("check", folder / "\x1b[2Jmissing").output
    assert "\\x1b[2Jrun" in said and "\\x1b]0;title\\x07loss" in said
    assert "\x1b" not in said and "\x07" not in said


@pytest.mark.parametrize(
    "text",
    [
        "['t.py', '--wandb-key', 'ZZ04abc']",
        "[('api_key','ZZ04abc')]",
        "curl -u bob:ZZ04abc host",
        "~ZZ04abc/runs",
        "/mnt/home/ZZ04abc/runs",
    ],
)
def test_a_secret_in_printed_settings_is_hidden(text):
    assert "ZZ04abc" not in without_secrets(text)
