import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from toys import QUICK_RAINBOW, Sides, catcher

import rlxray
from rlxray.loaders.agent_file import read_tensors, write_tensors
from rlxray.training import resume_file

CATCH = "--env rlxray/Catch-v0 --network cnn -o run --set learning_starts=64 --set batch_size=8"


@pytest.mark.parametrize(
    "options",
    [
        {"network": "ife", "total_steps": 3000},
        {"network": "cnn", "n_step": 1, "dueling": False, "priority_exponent": 0},
        {"network": "cnn", "noisy": True, "atoms": 51, "total_steps": 1800},
        {"network": "cnn", "robust": "sa", "robust_ramp": 200},
        {"network": "cnn", "robust": "radial", "robust_ramp": 200},
    ],
    ids=str,
)
def test_rainbow_learns_the_side(tmp_path, options):
    trained = rlxray.train("rainbow", Sides, tmp_path / "run", **QUICK_RAINBOW | options)
    assert rlxray.evaluate(trained.agent, 20).mean == 1


def test_the_lstm_actor_critic_remembers_the_side_and_stops_once_it_has_solved(tmp_path):
    options = {"network": "cnn", "stop_at": 0.9, "total_steps": 30_000, "learning_rate": 2e-3}
    trained = rlxray.train("a3c", partial(Sides, delay=1), tmp_path / "run", **options)
    assert trained.solved and trained.steps < 30_000
    assert rlxray.evaluate(trained.agent, 20).mean == 1
    returns = rlxray.open_run(tmp_path / "run").episodes["return"].to_numpy()
    assert returns[-200:].mean() == pytest.approx(trained.recent_return)


def test_a_seed_gives_the_same_weights_and_leaves_the_global_generator_alone(tmp_path):
    before = torch.get_rng_state()
    first, same, other = (
        rlxray.train(
            "a3c",
            "rlxray/Catch-v0",
            tmp_path / name,
            network="s3ta",
            total_steps=160,
            seed=seed,
            centre=False,
        )
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert torch.equal(before, torch.get_rng_state())
    assert first.path.read_bytes() == same.path.read_bytes() != other.path.read_bytes()


def test_a_killed_training_goes_on_from_its_save(cli, tmp_path):
    code = (
        "import rlxray.training.trainer as w, rlxray.cli.main as m; w.SAVE_SECONDS = 0.2; m.main()"
    )
    file = tmp_path / "run" / resume_file.RESUME_FILE
    with subprocess.Popen(
        [sys.executable, "-c", code, "train", "rainbow", *CATCH.split()]
    ) as first:
        while not (file.exists() and read_tensors(file)[0]["network_options"]["step"] > 200):
            assert first.poll() is None
            time.sleep(0.1)
        first.kill()
    header, saved = read_tensors(file)
    step = header["network_options"]["step"]

    result = cli("train", "rainbow", *CATCH.split(), "--steps", step + 80)
    assert f"resumed from {step:,}" in result.stdout
    after = read_tensors(file)[1]
    assert after["adam.step.actor.weight"] == saved["adam.step.actor.weight"] + 1
    assert 0 < (after["actor.weight"] - saved["actor.weight"]).abs().max() < 0.005
    assert torch.equal(after["mean_frame"], saved["mean_frame"])
    assert cli("evaluate", "run/agent.safetensors").stdout.count("Mean return") == 1
    assert "Done already" in cli("train", "rainbow", *CATCH.split(), "--steps", 1).stdout
    refused = cli("train", "rainbow", *CATCH.split(), "--seed", 3)
    assert refused.exit_code == 2 and "seed was 0, and is now 3" in refused.stderr


def test_another_environment_cannot_resume_nor_a_student_replace_a_training(cli, tmp_path):
    options = {"network": "cnn", "total_steps": 80, "centre": False}
    trained = rlxray.train("a3c", Sides, tmp_path / "run", **options)
    with pytest.raises(rlxray.InputError, match="environment was"):
        rlxray.train("a3c", lambda: Sides(3), tmp_path / "run", **options)
    with pytest.raises(rlxray.InputError, match="belongs to a training"):
        rlxray.distill(catcher(), trained.path)
    last = max((tmp_path / "run" / "checkpoints").iterdir())
    shutil.copy(trained.path, "a.safetensors")
    for teacher, output in (("run", last), (last, last), ("a.safetensors", "./a.safetensors")):
        before = Path(output).read_bytes()
        assert cli("distill", teacher, "-o", output).exit_code == 2
        assert Path(output).read_bytes() == before


def test_what_cannot_be_trained_is_refused_before_anything_is_written(cli, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "agent.safetensors").write_text("mine")
    for words, message in [
        ("rainbow --env rlxray/Catch-v0 -o mine", "holds no training"),
        ("rainbow --env Pendulum-v1 -o run", "Discrete actions"),
        ("a3c --env rlxray/Catch-v0 -o run --robust sa", "are for rainbow"),
        ("a3c --env rlxray/Catch-v0 -o run --device moon", "Cannot use the device"),
        ("a3c --env rlxray/Catch-v0 -o run --set gamma", "NAME=VALUE"),
    ]:
        result = cli("train", *words.split())
        assert result.exit_code == 2 and message in result.stderr
    assert [path.name for path in tmp_path.rglob("*")] == ["mine", "agent.safetensors"]


def test_distilling_into_ife_reports_the_agreement_that_play_shows(tmp_path):
    shown = []
    teacher = catcher(forward=lambda module, frames: shown.append(frames) or module(frames))
    distilled = rlxray.distill(teacher, tmp_path / "s.safetensors", "ife", rounds=1, frames=208)
    # Its last 208 states are one whole episode in each of 16 environments.
    frames = torch.stack(shown[-13:])
    stacks = frames[(np.arange(13)[:, None] + np.arange(-3, 1)).clip(0), ..., 0].transpose(1, 2)
    ours, theirs = distilled.student(stacks.flatten(0, 1)), catcher()(frames.flatten(0, 1))
    agreement = (ours.actor.argmax(1) == theirs.actor.argmax(1)).float().mean().item()
    # The file's float16 may turn a near tie.
    assert distilled.agreement == pytest.approx(agreement, abs=0.01)
    played = rlxray.rollout(distilled.student, frames=2, film=False)
    assert rlxray.attention_maps(distilled.student, played.observations).weights.shape[1:] == (
        1,
        14,
        14,
    )


class Fickle(Sides):
    """Pays 1 for each of its first 30 episodes, whatever is done, and nothing after."""

    episodes = 0

    def step(self, action):
        self.episodes += 1
        return super().step(action)[0], float(self.episodes <= 30), True, False, {}


def test_a_good_stretch_that_the_still_weights_do_not_repeat_is_no_solution(tmp_path):
    options = QUICK_RAINBOW | {
        "network": "cnn",
        "stop_at": 0.9,
        "total_steps": 1200,
        "centre": False,
    }
    trained = rlxray.train("rainbow", Fickle, tmp_path / "run", **options)
    assert not trained.solved and trained.steps == 1200
    assert trained.updates == pytest.approx((1200 - 64 - 400) / 16, abs=2)


def test_a_training_stored_in_version_1_still_opens_and_goes_on(tmp_path):
    stored = Path(__file__).parents[1] / "fixtures" / "resume-v1.safetensors"
    shutil.copy(stored, tmp_path / resume_file.RESUME_FILE)
    train = partial(rlxray.train, "a3c", "rlxray/Catch-v0", tmp_path, network="s3ta", lstm=4)
    values = rlxray.rollout(train(total_steps=160).agent, frames=3, film=False).decisions.value
    assert values == pytest.approx([-0.162, -0.206, -0.2305], abs=1e-4)
    assert (train(total_steps=240).first_step, train(total_steps=240).steps) == (160, 240)


def test_a_training_keeps_the_norm_that_it_began_with(tmp_path):
    train = partial(rlxray.train, "a3c", "rlxray/Catch-v0", tmp_path, centre=False, lstm=4)
    assert train(total_steps=80).agent.module.neck[1].eps == 0.1
    header, tensors = read_tensors(file := tmp_path / resume_file.RESUME_FILE)
    del header["network_options"]["settings"]["neck_epsilon"]  # As in version 1.
    write_tensors(file, header, {name: each.clone() for name, each in tensors.items()})
    for steps in (80, 160, 240):
        assert train(total_steps=steps).agent.module.neck[1].eps == 1e-5
