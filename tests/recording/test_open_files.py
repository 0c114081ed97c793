"""On Windows, a file that a reader has open can be neither removed nor replaced."""

from itertools import count
from pathlib import Path

import pytest

import rlxray
from rlxray.recording.checkpoints import MOST_FILES, Checkpoints
from rlxray.runs.reader import unsealed_starts
from rlxray.runs.writer import RunWriter


def refuse(monkeypatch, method, when):
    real = getattr(Path, method)

    def guarded(path, *arguments, **options):
        if when(path):
            raise PermissionError(32, "The file is being used by another process")
        return real(path, *arguments, **options)

    monkeypatch.setattr(Path, method, guarded)


@pytest.mark.filterwarnings("error")
def test_a_recording_goes_on_and_counts_each_row_once(tmp_path, monkeypatch):
    tries = count()
    refuse(monkeypatch, "unlink", lambda path: path.suffix == ".arrows")
    refuse(monkeypatch, "replace", lambda _: next(tries) % 2 == 0)
    with rlxray.Recorder(tmp_path) as recorder:
        recorder.log(loss=1, step=1)
    assert rlxray.open_run(tmp_path).curve("loss").values.tolist() == [1]
    assert any(tmp_path.glob("*/*.arrows")) and not unsealed_starts(tmp_path)


def test_a_checkpoint_that_is_open_is_dropped_later(tmp_path, monkeypatch):
    checkpoints = Checkpoints(RunWriter(tmp_path), lambda path: path.write_text("weights"))
    with monkeypatch.context() as patch:
        refuse(patch, "unlink", lambda _: True)
        for step in range(MOST_FILES + 2):
            checkpoints.offer(step, final=True)
    checkpoints.offer(100, final=True)
    assert len(list((tmp_path / "checkpoints").iterdir())) == MOST_FILES
