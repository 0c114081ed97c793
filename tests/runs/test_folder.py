"""The run folder's promises."""

import json
import tempfile
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rlxray
from rlxray.runs import writer as writing
from rlxray.runs.file_cache import FileCache
from rlxray.runs.reader import read_run_folder
from rlxray.runs.writer import RunWriter

FIXTURES = Path(__file__).parents[1] / "fixtures"
ROWS = st.tuples(st.text(max_size=8), st.floats(allow_nan=False))
BATCHES = st.lists(st.lists(ROWS, min_size=1, max_size=4), min_size=1, max_size=5)


def write(folder, batches):
    """Returns the writer, still open, and the stream's size after each batch."""
    writer, ends = RunWriter(Path(folder)), []
    for step, batch in enumerate(batches):
        for tag, value in batch:
            writer.add("scalars", step, tag=tag, value=value)
        writer.flush()
        ends += [path.stat().st_size for path in Path(folder).glob(f"scalars/_{writer.start:03}*")]
    return writer, ends


def followed(folder, file_cache):
    [training] = read_run_folder(Path(folder), file_cache)
    return training.run


def pairs(run):
    return [(row["tag"], row["value"]) for row in run.scalars.to_pylist()]


def flat(batches):
    return [row for batch in batches for row in batch]


@given(BATCHES, st.data())
def test_a_stream_cut_at_any_byte_yields_its_whole_batches(batches, data):
    with tempfile.TemporaryDirectory() as folder:
        _, ends = write(folder, batches)
        (stream,) = Path(folder).glob("scalars/*")
        whole, cut = stream.read_bytes(), data.draw(st.integers(0, ends[-1]))
        stream.write_bytes(whole[:cut])
        file_cache = FileCache()
        run = followed(folder, file_cache)
        assert pairs(run) == flat(batches[: sum(end <= cut for end in ends)])
        assert not (run.notes and cut in ends) and (run.notes or cut in ends or cut < ends[0])
        stream.write_bytes(whole)
        assert pairs(followed(folder, file_cache)) == flat(batches)


@given(BATCHES, st.data())
def test_a_changed_byte_in_a_stream_never_gives_a_wrong_row(batches, data):
    with tempfile.TemporaryDirectory() as folder:
        _, ends = write(folder, batches)
        (stream,) = Path(folder).glob("scalars/*")
        damaged, place = bytearray(stream.read_bytes()), data.draw(st.integers(0, ends[-1] - 1))
        damaged[place] ^= data.draw(st.integers(1, 255))
        stream.write_bytes(damaged)
        run = rlxray.open_run(folder)
        sound = sum(end <= place for end in ends)
        assert pairs(run) in [flat(batches[:count]) for count in range(sound, len(batches) + 1)]
        assert pairs(run) == flat(batches) or stream.name in run.notes[0]


@given(BATCHES, BATCHES, st.data())
def test_a_damaged_sealed_file_is_named_and_skipped(first, second, data):
    with tempfile.TemporaryDirectory() as folder:
        for batches in (first, second):
            write(folder, batches)[0].close()
        sealed = min(Path(folder).glob("scalars/*"))
        damaged = bytearray(sealed.read_bytes())
        place = data.draw(st.integers(0, len(damaged) - 1))
        damaged[place] ^= 1
        sealed.write_bytes(damaged[:place] if data.draw(st.booleans()) else damaged)
        run = rlxray.open_run(folder)
        assert pairs(run) == flat(second)
        assert run.notes == (f"scalars/{sealed.name} is damaged, and was skipped.",)


@given(st.lists(st.tuples(BATCHES, st.booleans()), min_size=2, max_size=4))
def test_starting_again_overwrites_nothing(starts):
    with tempfile.TemporaryDirectory() as folder:
        for batches, closes in starts:
            before = {path: path.read_bytes() for path in Path(folder).glob("*/*")}
            writer, _ = write(folder, batches)
            if closes:
                writer.close()
            assert all(path.read_bytes() == data for path, data in before.items())
        assert list(map(pairs, rlxray.open_runs(folder))) == [flat(each) for each, _ in starts]


def test_a_follower_sees_each_row_once_while_streams_are_sealed(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "SEAL_BYTES", 2000)
    writer, file_cache = RunWriter(tmp_path), FileCache()
    for step in range(30):
        writer.add("scalars", step, tag="a", value=step)
        writer.flush()
        assert followed(tmp_path, file_cache).curve("a").values.tolist() == [*range(step + 1)]
    assert len(list(tmp_path.glob("scalars/*.parquet"))) > 2


def test_a_kill_between_sealing_and_removing_a_stream_counts_nothing_twice(tmp_path):
    writer, _ = write(tmp_path, [[("a", 1.0)]])
    (stream,) = tmp_path.glob("scalars/*")
    kept = stream.read_bytes()
    writer.close()
    stream.write_bytes(kept)
    assert pairs(rlxray.open_run(tmp_path)) == [("a", 1.0)]


def test_tables_open_in_pandas_and_duckdb(tmp_path):
    write(tmp_path, [[("a", 1.0)], [("a", 2.0)]])[0].close()
    write(tmp_path, [[("still being written", 5.0)]])
    assert pd.read_parquet(tmp_path / "scalars")["value"].tolist() == [1, 2]
    assert duckdb.sql(f"select sum(value) from '{tmp_path}/scalars/*.parquet'").fetchall() == [(3,)]


def test_a_newer_version_is_refused(tmp_path):
    RunWriter(tmp_path)
    (tmp_path / "starts" / "001.json").write_text(json.dumps({"version": 99}))
    with pytest.raises(rlxray.InputError, match="Upgrade rlxray"):
        rlxray.open_run(tmp_path)


def test_a_version_1_run_opens_whole():
    """Its first start was sealed, and its second was killed."""
    run = rlxray.open_run(FIXTURES / "run-v1")
    expected = json.loads((FIXTURES / "run-v1.json").read_text())
    assert {name: len(getattr(run, name)) for name in expected["rows"]} == expected["rows"]
    assert run.episodes["return"].to_pylist() == expected["returns"]
    assert (run.starts, run.settings["gamma"], run.notes) == ({1: 0, 2: 900}, 0.98, ())
    assert rlxray.load_agent(run.checkpoints[0].path)(expected["state"]).actor.shape == (1, 2)


def test_the_stored_run_of_version_2_opens_whole():
    run = rlxray.open_run(FIXTURES / "run-v2")
    terms = {name: curve.values.tolist() for name, curve in run.reward_terms.items()}
    assert terms == {"reward_alive": [1, 2, 3], "reward_energy": [-0.25, -0.5, -0.75]}
    assert run.episodes["ending"].to_pylist() == ["crashed", "crashed", "time limit"]
