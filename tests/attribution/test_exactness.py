import copy
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from toys import assert_maps_match, plain_saliency

import rlxray
from rlxray.attribution.backends import registry
from rlxray.attribution.backends.backend import SaliencyJob
from rlxray.attribution.backends.local.cpu.patches import CpuPatches
from rlxray.attribution.backends.local.gpu.gpu_backend import GpuBackend
from rlxray.attribution.backends.local.gpu.patches import GpuPatches


class GpuBackendAnywhere(GpuBackend):
    def runs_on(self, device):
        return True


@pytest.fixture(params=["cpu", "gpu path on a cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    if request.param != "gpu path on a cpu":
        return request.param
    backends = [partial(GpuBackendAnywhere, channels_last=last) for last in (True, False)]
    monkeypatch.setattr(registry, "BACKENDS", backends)
    return "cpu"


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("name", ["pong_gru", "breakout_gru", "breakout_cnn"])
def test_matches_the_published_maps(shared, public, name, fast, device):
    agent = rlxray.load_agent(f"{public}:{name}")
    expected = np.load(shared / "data" / "expected" / f"{name}.npz")
    every = 1 if fast and registry.BACKENDS[0].func is not GpuBackendAnywhere else 8
    memory = expected["memory"][::every] if "memory" in expected else None
    maps = rlxray.saliency_maps(
        agent, expected["observations"][::every], memory, fast=fast, device=device
    )
    assert maps.method == {"": "local" if fast else "batched"}
    assert_maps_match(maps.actor[:: 8 // every], expected["actor"])
    assert_maps_match(maps.critic[:: 8 // every], expected["critic"])


class Apply(nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)


def batch_norm(channels):
    layer = nn.BatchNorm2d(channels)
    for tensor in (layer.running_mean, layer.running_var, layer.weight.data, layer.bias.data):
        tensor.uniform_(0.5, 1.5)
    return layer


def added_in_place(x, conv):
    out = conv(x)
    out += x
    return out


def changed_through_a_view(x):
    x = x * 1
    x[:, :1].mul_(3)
    return x


def same(channels, **options):
    return nn.Conv2d(channels, channels, 3, padding="same", **options)


LOCAL = {
    "relu": lambda c: nn.ReLU(),
    "relu in place": lambda c: nn.ReLU(inplace=True),
    "elu": lambda c: nn.ELU(0.7),
    "selu": lambda c: nn.SELU(),
    "leaky": lambda c: nn.LeakyReLU(0.2, inplace=True),
    "gelu": lambda c: nn.GELU("tanh"),
    "tanh": lambda c: nn.Tanh(),
    "prelu": nn.PReLU,
    "dropout": lambda c: nn.Dropout(0.5),
    "batch norm": batch_norm,
    "max pool": lambda c: nn.MaxPool2d(3, 2, 1, ceil_mode=True),
    "average pool": lambda c: nn.AvgPool2d(3, 2, 1),
    "pad": lambda c: nn.ConstantPad2d((0, 2, 1, 0), 0.3),
    "conv": same,
    "dilated": lambda c: same(c, dilation=2),
    "depthwise": lambda c: same(c, groups=c),
    "spectral": lambda c: nn.utils.parametrizations.spectral_norm(same(c)),
    "residual": lambda c: Apply(lambda x, conv: x + conv(x.relu()), same(c)),
    "residual in place": lambda c: Apply(added_in_place, same(c)),
    "gate": lambda c: Apply(lambda x: x * x.sigmoid()),
}
GLOBAL = {
    "group norm": lambda c: nn.GroupNorm(1, c),
    "global mean": lambda c: Apply(lambda x: x - x.mean((2, 3), keepdim=True)),
    "circular": lambda c: same(c, padding_mode="circular"),
    "transposed": lambda c: Apply(lambda x: x.transpose(2, 3)),
    "view written": lambda c: Apply(changed_through_a_view),
    "branch": lambda c: Apply(lambda x: x * 2 if x.isfinite().all() else x),
}
INPUTS = {
    "scaled": lambda x: x / 255,
    "centred": lambda x: (x - torch.linspace(0, 99, x.shape[3], device=x.device)) / 64,
    "clipped": lambda x: (x / 100 - 1).clamp(-0.5, 1),
    "in place": lambda x: x.div_(255),
}
FLATTENS = {
    "flatten": lambda x: x.flatten(1),
    "view": lambda x: x.contiguous().view(len(x), -1),
    "channels last": lambda x: x.permute(0, 2, 3, 1).reshape(len(x), -1),
}


def film(rng, shape, count):
    """A textured corner that stays, flat ground, and a block that moves."""
    frames = np.full((count, *shape), 40, np.uint8)
    frames[:, :, :9, :9] = rng.integers(256, size=(shape[0], 9, 9))
    for t in range(count):
        frames[t, :, -7:-3, -6 - 2 * (t // 2) : -3 - 2 * (t // 2)] = 230
    return frames


def check_against_formula(layers, frames, stride, sigma, channels_last=False, **options):
    with torch.no_grad():
        width = nn.Sequential(*layers).eval()(torch.tensor(frames[:1]).float()).shape[1]
    network = nn.Sequential(*layers, nn.Linear(width, 4), Apply(lambda y: (y[:, :3], y[:, 3])))
    exact = copy.deepcopy(network).double().eval()
    given_frames = frames
    if channels_last:
        network = nn.Sequential(Apply(lambda x: x.permute(0, 3, 1, 2)), network)
        given_frames = frames.transpose(0, 2, 3, 1)
    maps = rlxray.saliency_maps(
        rlxray.wrap(network), given_frames, stride=stride, sigma=sigma, **options
    )

    @torch.no_grad()
    def answer(frame):
        return exact(torch.tensor(frame[None]))

    for t in (0, len(frames) - 1):
        assert_maps_match(
            np.stack([maps.actor[t], maps.critic[t]]),
            plain_saliency(answer, frames[t], stride, sigma),
        )
    return maps.method[""]


@settings(max_examples=40)
@given(
    seed=st.integers(0, 10**6),
    shape=st.tuples(st.integers(1, 4), st.integers(20, 48), st.integers(20, 48)),
    first=st.tuples(
        st.sampled_from([3, 16, 20, 32, 48]),
        st.integers(1, 6),
        st.integers(1, 3),
        st.integers(0, 2),
    ),
    start=st.sampled_from(sorted(INPUTS)),
    body=st.lists(st.sampled_from(sorted(LOCAL) * 2 + sorted(GLOBAL)), max_size=4),
    flatten=st.sampled_from(sorted(FLATTENS)),
    masks=st.sampled_from([(5, 5.0), (7, 2.0), (9, 0.8)]),
    channels_last=st.booleans(),
    fast=st.sampled_from([True, True, False]),
)
def test_random_networks_match_the_formula(
    device, seed, shape, first, start, body, flatten, masks, channels_last, fast
):
    torch.manual_seed(seed)
    layers = [Apply(INPUTS[start]), nn.Conv2d(shape[0], *first)]
    layers += [(LOCAL | GLOBAL)[name](first[0]) for name in body] + [Apply(FLATTENS[flatten])]
    frames = film(np.random.default_rng(seed), shape, 6)
    method = check_against_formula(layers, frames, *masks, channels_last, fast=fast, device=device)
    assert method == ("local" if fast else "batched")


@pytest.mark.parametrize("name", sorted(LOCAL))
def test_each_local_layer_keeps_the_whole_front_local(name, device, monkeypatch):
    plans = []
    fill = SaliencyJob.fill
    monkeypatch.setattr(SaliencyJob, "fill", lambda *given: plans.append(given) or fill(*given))
    widths = []
    for kind in (CpuPatches, GpuPatches):
        monkeypatch.setattr(
            kind,
            "dense",
            lambda self, dense=kind.dense: widths.append(self.clean.shape[1:]) or dense(self),
        )
    torch.manual_seed(0)
    layers = [Apply(INPUTS["scaled"]), nn.Conv2d(2, 8, 4, 2), LOCAL[name](8), same(8), nn.Flatten()]
    check_against_formula(
        layers, film(np.random.default_rng(0), (2, 40, 44), 6), 5, 3.0, device=device
    )
    assert len(plans) == 1
    assert set(widths) == {(1, 1, 4)}, "only the last linear layer's output may be made dense"


@pytest.mark.parametrize(
    "front",
    [
        lambda x: torch.from_numpy(x.numpy(force=True) / 255).to(x.device),
        lambda x: x / x.amax((1, 2, 3), keepdim=True),
        lambda x: F.pad(x / 255, (1, 1, 1, 1), "circular"),
    ],
)
def test_a_network_that_is_never_local_takes_the_batched_path(front, device):
    torch.manual_seed(0)
    layers = [Apply(front), nn.Conv2d(1, 4, 3, 2), nn.ReLU(), Apply(lambda x: x.view(len(x), -1))]
    frames = film(np.random.default_rng(0), (1, 30, 30), 2)
    assert check_against_formula(layers, frames, 5, 5.0, device=device) == "batched"


def test_large_frames_are_split_by_rows_of_masks(device, monkeypatch):
    monkeypatch.setattr("rlxray.attribution.backends.local.gpu.gpu_backend.MOST_BYTES", 1)
    monkeypatch.setattr("rlxray.attribution.backends.local.cpu.cpu_backend.LOCAL_BYTES", 1)
    monkeypatch.setattr("rlxray.attribution.backends.local.cpu.cpu_backend.FRAME_BYTES", 1)
    torch.manual_seed(0)
    layers = [Apply(INPUTS["scaled"]), nn.Conv2d(3, 8, 3, 2), nn.ELU(), same(8), nn.Flatten()]
    frames = film(np.random.default_rng(0), (3, 70, 50), 3)
    assert check_against_formula(layers, frames, 5, 3.0, device=device) == "local"


def test_a_card_without_a_c_compiler_gets_the_torch_kernels(monkeypatch):
    from rlxray.attribution.backends.local.gpu import gpu_backend, torch_kernels

    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))
    monkeypatch.setenv("PATH", "")
    assert gpu_backend.kernels_for(torch.device("cuda")) is torch_kernels


def test_the_triton_kernels_match_the_formula_in_tritons_interpreter():
    pytest.importorskip("triton")
    # Triton reads this variable as it is imported, so it takes a process of its own.
    environment = os.environ | {
        "TRITON_INTERPRET": "1",
        "PYTHONPATH": str(Path(__file__).parents[1]),
    }
    subprocess.run([sys.executable, __file__], env=environment, check=True)


if __name__ == "__main__":
    from rlxray.attribution.backends.local.gpu import gpu_backend, triton_kernels

    gpu_backend.kernels_for = lambda device: triton_kernels
    registry.BACKENDS[:] = [partial(GpuBackendAnywhere, channels_last=True)]
    torch.manual_seed(0)
    front = [Apply(INPUTS["scaled"]), nn.Conv2d(3, 20, 5, 4, 1), nn.ELU(), LOCAL["max pool"](20)]
    rest = [LOCAL["residual"](20), nn.ELU(), nn.Conv2d(20, 80, 2), nn.ReLU(), nn.Flatten()]
    frames = film(np.random.default_rng(0), (3, 14, 18), 3)
    assert check_against_formula(front + rest, frames, 12, 1.0) == "local"
