import io
import os

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rlxray.loaders.sb3.legacy_weights import DTYPES, read_legacy_weights


def saved(state):
    file = io.BytesIO()
    torch.save(state, file, _use_new_zipfile_serialization=False)
    return file.getvalue()


@given(st.lists(st.integers(0, 4), max_size=3), st.sampled_from(list(DTYPES.values())), st.data())
def test_it_reads_what_torch_wrote_and_refuses_a_cut_file(shape, dtype, data):
    whole = torch.randint(100, (3, *shape)).to(dtype)
    layer = torch.nn.BatchNorm1d(2)
    state = layer.state_dict(keep_vars=True) | {"view": whole[1:].transpose(0, -1), "one": whole[2]}
    found = read_legacy_weights(file := saved(state))
    assert list(found) == list(state)
    assert all(torch.equal(found[name], state[name]) for name in state)
    with pytest.raises(ValueError):
        read_legacy_weights(file[: data.draw(st.integers(0, len(file) - 1))])


def test_it_runs_nothing(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(ValueError, match="more than tensors"):
        read_legacy_weights(saved({"weight": MakesFolder()}))
    assert not (tmp_path / "ran").exists()
