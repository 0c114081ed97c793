"""TensorBoard event files, written by TensorBoard's own classes."""

import io
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.compat.proto.tensor_pb2 import TensorProto
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import SummaryWriter

import rlxray
from rlxray.runs.file_cache import FileCache
from rlxray.runs.importers.discovery import find_sources
from rlxray.runs.open_run import read_source

ENCODINGS = {
    "simple": lambda value: {"simple_value": value},
    "float": lambda value: {"tensor": TensorProto(dtype=1, float_val=[value])},
    "packed": lambda value: {
        "tensor": TensorProto(dtype=1, tensor_content=np.float32(value).tobytes())
    },
    "double": lambda value: {"tensor": TensorProto(dtype=2, double_val=[value])},
}
POINTS = st.lists(
    st.tuples(
        st.sampled_from(["a", "b", "loss/π", "a" * 200]),
        st.integers(0, 2**40),
        st.floats(width=32),
        st.sampled_from(list(ENCODINGS)),
    ),
    min_size=1,
    max_size=30,
).map(lambda points: sorted(points, key=lambda point: point[1]))


def records(points, time=1.0):
    packed = []
    for tag, step, value, encoding in points:
        summary = Summary(value=[Summary.Value(tag=tag, **ENCODINGS[encoding](value))])
        RecordWriter(file := io.BytesIO()).write(
            Event(wall_time=time, step=step, summary=summary).SerializeToString()
        )
        packed.append(file.getvalue())
    return packed


def assert_holds(run, points):
    assert set(run.tags) == {point[0] for point in points}
    for tag in run.tags:
        own = [point for point in points if point[0] == tag]
        assert run.curve(tag).steps.tolist() == [point[1] for point in own]
        np.testing.assert_array_equal(run.curve(tag).values, [point[2] for point in own])


@given(POINTS, st.data())
def test_a_growing_file_gives_its_whole_records_and_says_what_is_cut(points, data):
    packed, file_cache = records(points), FileCache()
    whole, ends = b"".join(packed), np.cumsum([len(record) for record in packed])
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "events.out.tfevents.1"
        for cut in (data.draw(st.integers(0, len(whole))), len(whole)):
            file.write_bytes(whole[:cut])
            run = read_source(find_sources(file)[0], file_cache, None)[-1].run
            assert_holds(run, points[: (ends <= cut).sum()])
            assert bool(run.notes) == (cut not in [0, *ends])


@given(POINTS, st.data())
def test_a_changed_byte_never_gives_a_wrong_point(points, data):
    packed = records(points)
    which = data.draw(st.integers(0, len(points) - 1))
    damaged = bytearray(packed[which])
    place = data.draw(st.integers(0, len(damaged) - 1))
    damaged[place] ^= data.draw(st.integers(1, 255))
    packed[which] = damaged
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "events.out.tfevents.1").write_bytes(b"".join(packed))
        run = rlxray.open_run(folder)
    # After a damaged length, nothing says where the next record starts.
    assert_holds(run, points[:which] + (points[which + 1 :] if place >= 12 else []))
    assert "damaged" in run.notes[0]


@pytest.mark.parametrize("encoding", ["simple", "packed"])
def test_a_long_file_is_read_whole_and_its_spike_is_drawn(tmp_path, encoding):
    from rlxray.report.downsample import drawable

    points = [("loss", step, 1e6 if step == 7001 else step % 7, encoding) for step in range(12_000)]
    (tmp_path / "events.out.tfevents.1").write_bytes(b"".join(records(points)))
    run = rlxray.open_run(tmp_path)
    assert_holds(run, points)
    drawn = drawable(rlxray.analyse(run).trainer[-1]).lines[0]["all"]
    assert len(drawn["y"]) < 3000 and drawn["x"][drawn["y"].argmax()] == 7001


def test_a_resumed_run_neither_zigzags_nor_counts_twice(tmp_path):
    old = [("a", step, 1.0, "simple") for step in range(0, 1000, 100)]
    new = [("a", step, 2.0, "simple") for step in range(600, 1500, 100)]
    # Their names sort the wrong way round.
    (tmp_path / "events.out.tfevents.9").write_bytes(b"".join(records(old, time=9)))
    (tmp_path / "events.out.tfevents.10").write_bytes(b"".join(records(new, time=10)))
    run = rlxray.open_run(tmp_path)
    assert_holds(run, old[:6] + new)
    assert run.restarts == (600,)


def test_scalars_and_settings_are_found_among_pictures_and_histograms(tmp_path):
    with SummaryWriter(tmp_path) as board:
        board.add_text("hyperparameters", "|param|value|\n|-|-|\n|gamma|0.9|\n|env_id|Pong-v4|")
        for step in (1, 2):
            board.add_histogram("weights", np.arange(50.0), step)
            board.add_image("screen", np.zeros((3, 40, 40)), step)
            board.add_scalar("train/entropy_loss", 0.5, step, new_style=step == 2)
    run = rlxray.open_run(tmp_path)
    assert run.tags == ["train/entropy_loss"] and run.settings == {
        "gamma": 0.9,
        "env_id": "Pong-v4",
    }
    # A Gaussian's entropy can be negative.
    assert run.meaning("entropy").values.tolist() == [-0.5, -0.5]


@pytest.mark.parametrize(("first", "kept"), [(700, [0, 500]), (0, [])])
def test_a_rare_tag_follows_the_restart_of_the_others(tmp_path, first, kept):
    for name, steps in {1: range(0, 1100, 100), 2: range(first, 1300, 100)}.items():
        points = [("a", step, name, "simple") for step in steps]
        points += [
            ("test", step, name, "simple") for step in ([0, 500, 900] if name == 1 else [1000])
        ]
        (tmp_path / f"events.out.tfevents.{name}").write_bytes(b"".join(records(points, name)))
    run = rlxray.open_run(tmp_path)
    assert run.curve("a").steps.tolist() == list(range(0, 1300, 100))
    assert run.curve("test").steps.tolist() == [*kept, 1000]


@pytest.mark.parametrize(
    ("tensor", "value"),
    [
        (TensorProto(dtype=19, half_val=[int(np.float16(-1.5).view("u2"))]), -1.5),
        (TensorProto(dtype=19, tensor_content=np.float16(2.5).tobytes()), 2.5),
        (TensorProto(dtype=14, half_val=[0x3FC0]), 1.5),
        (TensorProto(dtype=10, bool_val=[True]), 1),
        (TensorProto(dtype=9, int64_val=[-7]), -7),
        (TensorProto(dtype=3, int_val=[-7]), -7),
    ],
)
def test_scalars_of_every_real_type_are_read(tmp_path, monkeypatch, tensor, value):
    monkeypatch.setitem(ENCODINGS, "own", lambda _: {"tensor": tensor})
    points = [("a", step, value, "own") for step in (1, 2)]
    (tmp_path / "events.out.tfevents.1").write_bytes(b"".join(records(points)))
    assert_holds(rlxray.open_run(tmp_path), points)
