"""What a GPU records as a graph, run on the meta device.

A meta tensor has no numbers, so reading one back raises an error, as it would in a recording. So
does mixing it with a tensor that was left on the host.
"""

import copy
from dataclasses import replace

import pytest
import torch

import rlxray
from rlxray._internal.trees import map_leaves
from rlxray.training import a3c, rainbow, replay_buffer

SMALL = {"n_envs": 2, "centre": False, "total_steps": 48}
REPLAY = {"buffer_size": 200, "learning_starts": 16, "batch_size": 4, "exploration_steps": 1}


def on_meta(value):
    if isinstance(value, torch.nn.Module):
        return copy.deepcopy(value).to("meta")
    if isinstance(value, rlxray.Agent):
        return replace(value, module=on_meta(value.module), memory=on_meta(value.memory))
    return map_leaves(
        lambda leaf: leaf.to("meta") if isinstance(leaf, torch.Tensor) else leaf, value
    )


@pytest.mark.parametrize(
    "algorithm, options",
    [
        ("rainbow", REPLAY | {"full": True}),
        ("rainbow", REPLAY | {"noisy": True, "atoms": 5}),
        ("rainbow", REPLAY | {"network": "cnn", "robust": "sa"}),
        ("rainbow", REPLAY | {"robust": "radial"}),
        ("a3c", {}),
        ("a3c", {"network": "s3ta"}),
    ],
    ids=lambda each: str(each)[-30:],
)
def test_an_update_never_reads_from_the_device(algorithm, options, tmp_path, monkeypatch):
    calls = {}

    def spy(owner, name):
        function = getattr(owner, name)

        def noted(*arguments):
            calls[function] = arguments
            return function(*arguments)

        monkeypatch.setattr(owner, name, noted)

    for name in "_loss", "_td_targets":
        spy(rainbow, name)
    for name in "_loss", "_act":
        spy(a3c, name)
    spy(replay_buffer.ReplayBuffer, "_drawn")
    rlxray.train(algorithm, "rlxray/Catch-v0", tmp_path, **SMALL | options)

    assert len(calls) == (3 if algorithm == "rainbow" else 2)
    for function, arguments in calls.items():
        if isinstance(buffer := arguments[0], replay_buffer.ReplayBuffer):
            vars(buffer).update(on_meta(vars(buffer)))
        result = function(*map(on_meta, arguments))
        assert result[0].is_meta
        if function.__name__ == "_loss":
            result.total.backward()
