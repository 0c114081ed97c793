"""Each container, written from known numbers: whole, growing, cut, damaged and saved again."""

import json
import struct
import tempfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils.tensorboard import SummaryWriter

import rlxray
from rlxray.diagnosis.registry import CHECKS
from rlxray.report.live import LiveFolder, ViewOptions
from rlxray.runs.file_cache import FileCache
from rlxray.runs.importers.discovery import find_sources
from rlxray.runs.open_run import read_source

POINTS = [(1000 * (k + 1), 100.25 + k) for k in range(40)]


def field(number, body):
    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    return varint(number << 3 | 2) + varint(len(body)) + body


def wandb(points):
    """With a long item in each record, so that they straddle blocks."""
    data = b":W&B\xe1\xbe\0"
    for index, (step, value) in enumerate(points):
        items = {"_step": index, "global_step": step, "return": value, "text": "x" * 3000}
        pairs = (field(1, k.encode()) + field(16, json.dumps(v).encode()) for k, v in items.items())
        left, first = field(2, b"".join(field(1, pair) for pair in pairs)), True
        while left:
            data += bytes(room if (room := -len(data) % 32768) < 7 else 0)
            room = 32768 - len(data) % 32768 - 7
            part, left = left[:room], left[room:]
            kind = (2 if left else 1) if first else (3 if left else 4)
            data += struct.pack("<IHB", zlib.crc32(bytes([kind]) + part), len(part), kind) + part
            first = False
    return data


def lines(form):
    return lambda points: "".join(form.format(*point) for point in points).encode()


def document(make):
    return lambda points: json.dumps(make(*map(list, zip(*points, strict=True))), indent=1).encode()


TABLE = "noise\n" + "\n".join(
    [
        "-" * 9,
        "| rollout/ | |",
        "|    ep_rew_mean | {1} |",
        "| time/ | |",
        "|    total_timesteps | {0} |",
        "-" * 9,
        "",
    ]
)
FORMATS = {
    "run-a.wandb": wandb,
    "metrics/train/return": lines("16753259{0:05} {1} {0}\n"),
    "scalars/return.csv": lines("{0},{1}\n"),
    "metrics.jsonl": lines('{{"step": {0}, "return": {1}}}\n'),
    "output.log": lines(TABLE),
    "info.json": document(lambda steps, values: {"return_T": steps, "return": values}),
    "metrics.json": document(lambda steps, values: {"return": {"steps": steps, "values": values}}),
    "trainer_state.json": document(
        lambda *columns: {
            "log_history": [{"reward": v, "step": s} for s, v in zip(*columns, strict=True)]
        }
    ),
}


def write(folder, name, data):
    (Path(folder) / name).parent.mkdir(parents=True, exist_ok=True)
    (Path(folder) / name).write_bytes(data)
    (Path(folder) / "config.json").write_text('{"lr": 0.5, "api_key": "abc123"}')
    (Path(folder) / "meta.yaml").write_text("status: 3")
    return folder


def points_of(run):
    return list(zip(*(part.tolist() for part in run.returns), strict=True)) if run.returns else []


@pytest.mark.parametrize("name", FORMATS)
def test_it_is_read_with_its_settings_and_followed_as_it_grows(name, tmp_path):
    cache = FileCache()
    for count in 15, 16, 40:
        [source] = find_sources(write(tmp_path, name, FORMATS[name](POINTS[:count])))
        [training] = read_source(source, cache, None)
        assert points_of(training.run) == POINTS[:count] and not training.run.notes
    assert training.run.settings == {"lr": 0.5, "api_key": "(hidden)"}


def test_the_live_page_sees_a_tags_file_grow(tmp_path):
    name, live = "metrics/train/return", LiveFolder(tmp_path, ViewOptions())
    for count in 15, 40:
        write(tmp_path, name, FORMATS[name](POINTS[:count]))
        live._refresh()
        assert points_of(live._runs[0]) == POINTS[:count]


@pytest.mark.parametrize("name", list(FORMATS)[1:])
def test_it_reads_the_same_after_windows_has_saved_it(name, tmp_path):
    data = b"\xef\xbb\xbf" + FORMATS[name](POINTS).replace(b"\n", b"\r\n\r\n")
    if name.endswith(".csv"):
        data = data.replace(b",", b";").replace(b".", b",")
    assert points_of(rlxray.open_run(write(tmp_path, name, data))) == POINTS


@settings(max_examples=120)
@given(st.sampled_from(list(FORMATS)), st.floats(0.7, 1))
def test_a_cut_file_gives_its_whole_records_and_a_note(name, share):
    whole = FORMATS[name](POINTS)
    data = whole[: int(share * len(whole))]
    with tempfile.TemporaryDirectory() as folder:
        run = rlxray.open_run(write(folder, name, data))
    found = points_of(run)
    # Only a CSV file cannot tell a cut number from a short one, and then its note says so.
    sure = found[:-1] if name.endswith(".csv") and run.notes else found
    assert sure == POINTS[: len(sure)] and len(found) >= 10
    if name.endswith(".json") or name.endswith(".wandb"):
        assert run.notes or data == FORMATS[name](POINTS[: len(found)])


@settings(max_examples=150)
@given(st.sampled_from(list(FORMATS)), st.floats(0, 1), st.binary(min_size=1, max_size=12))
def test_a_damaged_file_gives_a_run_or_a_message(name, share, junk):
    whole = FORMATS[name](POINTS)
    place = int(share * len(whole))
    with tempfile.TemporaryDirectory() as folder:
        try:
            run = rlxray.open_run(
                write(folder, name, whole[:place] + junk + whole[place + len(junk) :])
            )
        except rlxray.InputError:
            return
    assert len(rlxray.diagnose(run).checks) == len(CHECKS)
    if name.endswith(".wandb"):  # It has checksums, and loses one block at most.
        assert set(points_of(run)) <= set(POINTS) and len(points_of(run)) >= 27


def test_a_printed_traceback_is_a_crash_that_comes_first(tmp_path, cli):
    ending = (
        b'Traceback (most recent call last):\n  File "a.py"\nRuntimeError: CUDA out of memory\n'
    )
    write(tmp_path, "output.log", FORMATS["output.log"](POINTS) + ending)
    said = cli("check", ".")
    assert said.exit_code == 1 and "it crashed" in said.stdout.splitlines()[0]
    assert "40,000 steps with RuntimeError: CUDA out of memory." in said.stdout


def test_of_trls_checkpoints_the_last_stands_for_the_run(tmp_path):
    for count in 9, 40:
        write(
            tmp_path / "grpo",
            f"checkpoint-{count}/trainer_state.json",
            FORMATS["trainer_state.json"](POINTS[:count]),
        )
    [run] = rlxray.open_runs(tmp_path)
    assert (run.name, run.step_unit, points_of(run)) == ("grpo", "updates", POINTS)


def test_hidden_events_belong_to_the_folder_above_and_bring_their_hparams(tmp_path):
    with SummaryWriter(tmp_path / "doom" / ".summary" / "0") as board:
        for step, value in POINTS:
            board.add_scalar("reward/reward", value, step)
            board.add_scalar("len/len", 9, step)
        board.add_hparams({"lr": 0.25, "algo": "APPO", "rnn": True}, {"best": 1})
    (tmp_path / "doom" / "config.json").write_text('{"gamma": 0.9}')
    [run] = rlxray.open_runs(tmp_path)
    assert (run.name, run.trainer.name, points_of(run)) == ("doom", "Sample Factory", POINTS)
    assert run.settings == {"gamma": 0.9, "lr": 0.25, "algo": "APPO", "rnn": True}


def test_a_return_at_every_x_is_not_counted_in_steps(tmp_path):
    with SummaryWriter(tmp_path) as board:
        for episode in np.arange(20):
            board.add_scalar("score", 1, episode)
    assert rlxray.open_run(tmp_path).step_unit == "episodes or iterations"


def write_rows(path, rows):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".csv":
        lines = [rows[0], *(row.values() for row in rows)]
        path.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    else:
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
def test_rows_of_evaluations_are_kept_apart_from_the_return(name, tmp_path):
    rows = [
        {"step": step, "mode": mode, "return": value * sign}
        for step, value in POINTS
        for mode, sign in (("train", 1), ("eval", -1))
    ]
    run = rlxray.open_run(write_rows(tmp_path / name, rows))
    assert points_of(run) == POINTS and (run.meaning("evaluation").values < 0).all()


def test_a_running_sum_is_not_the_return_and_a_row_without_a_step_takes_the_last(tmp_path):
    totals = np.cumsum([value for _, value in POINTS]).tolist()
    rows = []
    for (step, value), total in zip(POINTS, totals, strict=True):
        rows += [{"step": step, "reward": value, "total_reward": total}, {"loss": 1}]
    run = rlxray.open_run(write_rows(tmp_path / "log.jsonl", rows))
    assert (
        points_of(run) == POINTS and run.curve("loss").steps.tolist() == run.returns.steps.tolist()
    )


def test_datasets_beside_a_run_cost_only_a_note(tmp_path):
    write(tmp_path / "run", "metrics.jsonl", FORMATS["metrics.jsonl"](POINTS))
    write_rows(
        tmp_path / "data" / "people.csv", [{"age": 30 + k % 7, "score": k % 5} for k in range(30)]
    )
    moves = [{"episode": k // 50, "step": k % 50, "reward": 1} for k in range(600)]
    write_rows(tmp_path / "data" / "moves.jsonl", moves)
    [run] = rlxray.open_runs(tmp_path)
    assert points_of(run) == POINTS and len(run.notes) == 2 and "single steps" in run.notes[0]


def test_points_that_were_logged_without_a_step_keep_their_order(tmp_path):
    run = rlxray.open_run(write(tmp_path, "metrics/return", lines("1 {1} 0\n")(POINTS)))
    assert points_of(run) == list(enumerate(value for _, value in POINTS))
    assert run.step_unit == "episodes or iterations"
