"""What keeps a GPU busy and its answers right, as far as a CPU can tell."""

from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from toys import Reads

import rlxray
from rlxray._internal.batches import Batches
from rlxray._internal.errors import OutOfMemory
from rlxray.agents.gradients import FlatPolicy
from rlxray.attribution.backends import registry
from rlxray.attribution.backends.local.gpu import gpu_backend

FRAMES = np.random.default_rng(0).integers(256, size=(48, 1, 24, 24), dtype=np.uint8)


class Cramped(nn.Sequential):
    """A small CNN that runs out of memory above `most` rows."""

    def __init__(self, most=10**9):
        torch.manual_seed(0)
        super().__init__(nn.Conv2d(1, 4, 4, 2), nn.Tanh(), nn.Flatten(), nn.Linear(484, 3))
        self.most = most

    def forward(self, frames):
        if len(frames) > self.most:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
        return super().forward(frames / 255)


@pytest.fixture
def gpu_path(monkeypatch):
    monkeypatch.setattr(gpu_backend.GpuBackend, "runs_on", lambda *_: True)
    monkeypatch.setattr(registry, "BACKENDS", [partial(gpu_backend.GpuBackend, channels_last=True)])


def reads_of(analysis, count, **options):
    with Reads() as reads:
        analysis(rlxray.wrap(Cramped(), "logits"), FRAMES[:count], **options)
    return reads.count


def test_saliency_reads_from_the_device_once_for_each_chunk(gpu_path, monkeypatch):
    whole = reads_of(rlxray.saliency_maps, 48)
    assert 0 < whole == reads_of(rlxray.saliency_maps, 6)
    monkeypatch.setattr(gpu_backend, "MOST_FRAMES", 8)
    assert reads_of(rlxray.saliency_maps, 48) == whole + 5


def test_directions_and_attacks_read_no_more_for_more_states_or_steps():
    assert 0 < reads_of(rlxray.unstable_directions, 48) == reads_of(rlxray.unstable_directions, 12)
    for method in ("pgd", "nesterov", "carlini-wagner"):
        few = reads_of(rlxray.attack, 12, method=method, steps=2)
        assert few == reads_of(rlxray.attack, 48, method=method, steps=8)


@pytest.mark.parametrize(
    "analysis",
    [
        lambda agent: rlxray.saliency_maps(agent, FRAMES).actor,
        lambda agent: rlxray.saliency_maps(agent, FRAMES, fast=False).sarfa,
        lambda agent: rlxray.jacobian_saliency(agent, np.tile(FRAMES, (2, 1, 1, 1))),
        lambda agent: rlxray.unstable_directions(agent, np.tile(FRAMES, (2, 1, 1, 1))).direction,
        lambda agent: rlxray.attack(agent, np.tile(FRAMES, (2, 1, 1, 1)), method="fgsm").l2,
        lambda agent: rlxray.trust_panel(agent, FRAMES).faithfulness["actor"],
    ],
)
def test_running_out_of_memory_halves_the_batch_and_changes_nothing(analysis, gpu_path):
    expected, found = (analysis(rlxray.wrap(Cramped(most), "logits")) for most in (10**9, 60))
    assert np.abs(found - expected).max() <= 1e-3 * np.abs(expected).max()


def test_one_row_that_does_not_fit_is_an_error_that_says_so():
    tried = []

    def work(span):
        tried.append(span.stop)
        raise MemoryError

    with pytest.raises(OutOfMemory, match="Ran out of memory"):
        list(Batches(8).map(work, 5))
    assert tried == [5, 2, 1]


def test_gradients_see_an_rnn_in_training_mode_without_dropout_and_in_float32():
    rnn = nn.LSTM(4, 4, num_layers=2, dropout=0.5).eval()
    kinds = torch.backends.cudnn.conv, torch.backends.cudnn.rnn, torch.backends.cuda.matmul
    before = [kind.fp32_precision for kind in kinds]
    agent = rlxray.wrap(rnn, "q", forward=lambda rnn, x: rnn(x[None])[0][0])
    with FlatPolicy(agent, np.eye(4)).differentiating():
        assert (rnn.training, rnn.dropout) == (True, 0)
        assert {kind.fp32_precision for kind in kinds} == {"ieee"}
    assert (rnn.training, rnn.dropout) == (False, 0.5)
    assert [kind.fp32_precision for kind in kinds] == before


def test_shapley_values_read_as_often_for_many_mixes_as_for_few():
    agent, states, counts = rlxray.wrap(torch.nn.Linear(10, 3), "q"), np.eye(10), []
    for rows in (1, 10):
        with Reads() as reads:
            rlxray.shapley_values(agent, states, reference=states[:rows])
        counts.append(reads.count)
    assert 0 < counts[0] == counts[1]
