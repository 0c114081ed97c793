import io
import os

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rlxray.loaders.torch_file import DTYPES, read_tensors_in


def read(data):
    return read_tensors_in(io.BytesIO(data), "the file")


def saved(state, zipped):
    file = io.BytesIO()
    torch.save(state, file, _use_new_zipfile_serialization=zipped)
    return file.getvalue()


@given(st.lists(st.integers(0, 4), max_size=3), st.sampled_from(list(DTYPES.values())), st.data())
def test_it_reads_what_torch_wrote_and_refuses_a_cut_file(shape, dtype, data):
    whole = torch.randint(100, (3, *shape)).to(dtype)
    layer = torch.nn.BatchNorm1d(2)
    state = layer.state_dict(keep_vars=True) | {"view": whole[1:].transpose(0, -1), "one": whole[2]}
    found = read(file := saved(state, data.draw(st.booleans())))
    assert list(found) == list(state)
    assert all(torch.equal(found[name], state[name]) for name in state)
    with pytest.raises(ValueError):
        read(file[: data.draw(st.integers(0, len(file) - 1))])


@pytest.mark.parametrize("zipped", [False, True])
def test_it_runs_nothing_and_keeps_the_weights(tmp_path, zipped):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    found = read(saved({"infos": MakesFolder(), "model": {"w": torch.ones(2)}}, zipped))
    assert {name: weight.tolist() for name, weight in found.items()} == {"model/w": [1, 1]}
    assert not (tmp_path / "ran").exists()
