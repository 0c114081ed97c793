"""Logs in CSV and JSON, as tools write them and as spreadsheets save them again."""

import csv
import io
import json
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rlxray
from rlxray.diagnosis.registry import CHECKS
from rlxray.runs.file_cache import FileCache
from rlxray.runs.importers import csv_reader, csv_tail
from rlxray.runs.importers.csv_reader import read_table
from rlxray.runs.importers.discovery import find_sources
from rlxray.runs.open_run import read_source

HEAD = '#{"t_start": 100.0, "env_id": "CartPole-v1"}\nr,l,t\n'


@pytest.fixture
def opened(tmp_path):
    def open_(text, name="log.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return rlxray.open_run(tmp_path, **options)

    return open_


def points(run, tag):
    return list(zip(*(part.tolist() for part in run.curve(tag)), strict=True))


@given(
    st.lists(st.floats(-1e9, 1e9).map(lambda x: round(x, 2) + 0.0625), min_size=2, max_size=20),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), (",", ",")]),
    st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]),
    st.sampled_from([str.lower, str.upper, str.title]),
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from([[], [["My experiment", ""], ["", ""]]]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.booleans(),
)
def test_a_table_reads_the_same_however_it_was_saved(
    values, marks, ending, case, bom, title, quoting, gaps
):
    separator, decimal = marks
    rows = [*title, [case("timestep"), case("reward")]]
    for step, value in enumerate(values):
        rows += [[10 * step, f"{value:.4f}".replace(".", decimal)], *[["", ""]] * gaps]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(rows)
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "log.csv").write_bytes((bom + text.getvalue()).encode())
        run = rlxray.open_run(folder)
    assert run.returns.steps.tolist() == list(range(0, 10 * len(values), 10)) and not run.notes
    assert run.returns.values == pytest.approx(values, abs=1e-4)


@given(
    st.sampled_from(["log.csv", "monitor.csv", "result.json", "evaluations.npz", "a.tfevents.1"]),
    st.one_of(
        st.binary(max_size=200),
        st.text('0123456789,;.-"\n\r\t #{}:rltstepnan', max_size=200).map(str.encode),
    ),
    st.sampled_from([b"", b"step,reward\n", HEAD.encode()]),
)
def test_any_bytes_give_a_run_or_a_message(name, data, head):
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / name).write_bytes(head + data)
        try:
            run = rlxray.open_run(folder)
        except rlxray.InputError as error:
            assert name in str(error)
        else:
            assert len(rlxray.diagnose(run).checks) == len(CHECKS)


@pytest.mark.parametrize(
    ("text", "returns", "note"),
    [
        (HEAD + "5,5,1\n7,7,2\n", [5, 7], None),
        ((HEAD + "5,5,1\n7,7,2\n").replace("\n", "\r\r\n"), [5, 7], None),
        (HEAD, [], None),
        (HEAD.splitlines()[0] + "\n5,5,1\n7,7,2\n", [5, 7], None),
        ("5,5,1\n7,7,2\n", [5, 7], None),
        (HEAD + "5,5,1\n6,6,1.58,8,1.7\n7,7,2\n", [5, 7], "1 line(s)"),
        (HEAD + "5,5,1\n7,7,2\n9,", [5, 7], "middle of a row"),
        ('"#{""t_start"": 100.0";" ""env_id"": ""A-v0""}";\nr;l;t\n5,5;5;1,25\n', [5.5], None),
    ],
)
def test_monitor_files(opened, text, returns, note):
    run = opened(text, "monitor.csv")
    assert run.episodes["return"].to_pylist() == returns
    assert note in run.notes[0] if note else not run.notes


def test_workers_are_merged_by_the_clock(opened):
    opened(HEAD + "1,10,1\n3,10,9\n", "0.monitor.csv")
    run = opened(HEAD.replace("100.0", "105.0") + "2,5,1\n4,5,6\n", "1.monitor.csv")
    assert points(run, "return") == [(10, 1), (15, 2), (25, 3), (30, 4)]


def test_renamed_monitors_are_known_by_their_first_line_and_stay_apart(tmp_path):
    for name in ("noise 1.csv", "noise 2.csv"):
        (tmp_path / name).write_text(HEAD + f"1,10,1\n{name[6]},10,9\n")
    runs = rlxray.open_runs(tmp_path)
    assert [points(run, "return")[-1] for run in runs] == [(20, 1), (20, 2)]
    assert [run.name[-7:] for run in runs] == ["noise 1", "noise 2"]


def test_empty_cells_are_missing_and_a_repeated_header_may_change_its_order(opened):
    text = "step,a,b\n10,,1\n20,nan,2\n30,5,3\nb,step,a\n4,30,6\n5,40,\n"
    run = opened(text, "progress.csv")
    np.testing.assert_array_equal(points(run, "a"), [(20, np.nan), (30, 6)])
    assert points(run, "b") == [(10, 1), (20, 2), (30, 4), (40, 5)]


@pytest.mark.parametrize(
    ("title", "unit"),
    [
        ("step", "steps"),
        ("Global Step", "steps"),
        ("frames", "frames"),
        ("update", "updates"),
        ("Iteration", "iterations"),
        ("episode", "episodes"),
    ],
)
def test_the_step_column_is_found_by_name(opened, title, unit):
    run = opened(f"score,{title}\n5,1\n6,2\n")
    assert (points(run, "score"), run.step_unit) == ([(1, 5), (2, 6)], unit)


@pytest.mark.parametrize(
    "text", ["step,score\n-,(points)\n1,-5\n2,-6\n", "step,score\n1,5-\n2,(6)\n"]
)
def test_a_row_of_units_and_accountants_signs(opened, text):
    assert points(opened(text), "score") == [(1, -5), (2, -6)]


def test_a_step_column_of_another_name_is_asked_for(opened):
    with pytest.raises(rlxray.InputError, match=r"--step.*tick, score"):
        opened("tick,score\n1,5\n2,6\n")
    assert points(opened("tick,score\n1,5\n2,6\n", step="Tick"), "score") == [(1, 5), (2, 6)]


def test_a_column_of_episode_lengths_is_not_taken_for_the_step(opened):
    rows = "".join(f"{n},{(n * 7) % 13 + 5},{n}\n" for n in range(40))
    assert opened(f"episode,steps,reward\n{rows}").step_unit == "episodes"


def test_a_wandb_export_of_two_runs_gives_two(tmp_path):
    names = [
        f"{run} - charts/episodic_return{end}" for run in "ab" for end in ("", "__MIN", "__MAX")
    ]
    (tmp_path / "wandb.csv").write_text(
        f'"Step",{",".join(names)}\n"1",2,2,2,,,\n"2",3,3,3,7,7,7\n'
    )
    found = {run.name: run.returns.values.tolist() for run in rlxray.open_runs(tmp_path)}
    assert found == {"a": [2, 3], "b": [7]}


def test_rllibs_result_json(opened):
    def line(step):
        return json.dumps(
            {
                "timesteps_total": step,
                "env_runners": {"episode_return_mean": step / 2},
                "config": {"lr": 0.1},
            }
        )

    run = opened(f"{line(10)}\n{line(20)}\n{line(30)[:25]}", "result.json")
    assert (run.returns.values.tolist(), run.settings) == ([5, 10], {"lr": 0.1})
    assert "1 cut-off" in run.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("step;reward\n1;1,234\n2;5,678\n", "decimals or thousands"),
        ("step;reward\n1;1,5\n2;2.5\n", "mixes decimal commas"),
        ("step,reward,reward\n1,2,3\n", "two columns called 'reward'"),
        ("step,reward\n1,2\n".encode("utf-16"), "CSV UTF-8"),
        ("1,2\n3,4\n", "no header row"),
    ],
)
def test_an_ambiguous_file_gets_a_message(opened, text, message):
    with pytest.raises(rlxray.InputError, match=message):
        opened(text)


def test_evaluations_with_a_pickle_inside_are_refused(tmp_path):
    np.savez(tmp_path / "evaluations.npz", timesteps=np.array([{}]), results=[1], ep_lengths=[1])
    with pytest.raises(rlxray.InputError, match=r"evaluations\.npz"):
        rlxray.open_run(tmp_path)


GROWING = {
    "monitor.csv": HEAD + "".join(f"{n}.5,{n},{n}.25\n" for n in range(1, 9)),
    "progress.csv": 'step,a,note\n1,,"two\nlines"\n2,5,x\n3,6,y\nnote,step,a\nz,3,7\nz,4,8\n',
    "result.json": "".join(json.dumps({"step": n, "a": {"b": n}}) + "\n" for n in range(8)),
}


@given(st.sampled_from(list(GROWING)), st.lists(st.integers(0, 250), max_size=8))
def test_a_file_that_is_followed_as_it_grows_ends_like_one_read_at_once(name, cuts):
    text, file_cache = GROWING[name], FileCache()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / name
        ends = [text.find("\n", cut) + 1 if cut % 3 else cut for cut in cuts]
        for end in sorted(ends):
            file.write_text(text[:end])
            with suppress(rlxray.InputError):
                read_source(find_sources(file)[0], file_cache, None)
        file.write_text(text)
        followed, whole = (
            read_source(find_sources(file)[0], file_cache, None)[-1].run,
            rlxray.open_run(file),
        )
    assert len(whole.episodes) + len(whole.scalars) > 6
    assert (followed.episodes, followed.scalars) == (whole.episodes, whole.scalars)


def test_only_the_new_lines_of_a_table_are_parsed(tmp_path, monkeypatch):
    file, file_cache, parsed = tmp_path / "log.csv", FileCache(), []
    monkeypatch.setattr(
        csv_tail, "read_table", lambda data, **rest: parsed.append(data) or read_table(data, **rest)
    )
    for text in ("step,a\n1,2\n", "step,a\n1,2\n3,4\n", "step,a,b\n1,2,\n3,4,\n5,6,7\n"):
        file.write_text(text)
        run = read_source(find_sources(file)[0], file_cache, None)[-1].run
    # SB3 writes the whole file again when a column is added.
    assert parsed[1] == b"step,a\n3,4\n" and points(run, "a") == [(1, 2), (3, 4), (5, 6)]


def test_a_long_table_gives_each_of_its_runs(tmp_path):
    rows = [
        f"{algo},{seed},{step},{step + seed}"
        for step in range(4)
        for algo in "ab"
        for seed in (1, 2)
    ]
    (tmp_path / "all.csv").write_text("\n".join(["Algo,seed,step,reward", *rows]))
    runs = {run.name: run.returns.values.tolist() for run in rlxray.open_runs(tmp_path)}
    assert runs == {f"{a} seed={seed}": [*range(seed, seed + 4)] for a in "ab" for seed in (1, 2)}
    with pytest.raises(rlxray.InputError, match="holds 4 runs"):
        rlxray.open_run(tmp_path)


def test_a_table_of_tags_and_values(opened):
    run = opened("step,tag,value\n1,loss,5\n2,loss,4\n1,reward,0\n2,reward,9\n")
    assert (points(run, "loss"), points(run, "reward")) == ([(1, 5), (2, 4)], [(1, 0), (2, 9)])


@pytest.mark.parametrize("last", ["5", "-1", "12.5"])
def test_a_whole_last_row_needs_no_line_ending(opened, last):
    rows = "".join(f"{step},{step}.0625\n" for step in range(100, 120))
    assert points(opened(f"step,reward\n{rows}120,{last}"), "reward")[-1] == (120, float(last))


def test_numbers_in_quotes_are_json(opened):
    lines = [{"timesteps_total": str(n), "loss": "nan" if n == 2 else f"{n}.5"} for n in (1, 2, 3)]
    run = opened("\n".join(map(json.dumps, lines)), "result.json")
    np.testing.assert_array_equal(points(run, "loss"), [(1, 1.5), (2, np.nan), (3, 3.5)])


def test_a_run_is_found_however_deep_it_lies(tmp_path):
    folder = tmp_path.joinpath(*"abcdefghijklmnop")
    folder.mkdir(parents=True)
    (folder / "progress.csv").write_text("step,reward\n1,2\n")
    assert [run.name for run in rlxray.open_runs(tmp_path)] == ["p"]


def test_a_whole_npz_of_another_kind_is_not_called_damaged(tmp_path):
    np.savez(tmp_path / "curves.npz", rewards=[1, 2])
    with pytest.raises(rlxray.InputError, match="not the evaluations"):
        rlxray.open_run(tmp_path / "curves.npz")


def test_a_bug_in_an_importer_is_not_blamed_on_the_file(opened, monkeypatch):
    monkeypatch.setattr(csv_reader, "as_numbers", lambda *_: {}["ours"])
    with pytest.raises(KeyError, match="ours"):
        opened("step,reward\n1,2\n")
