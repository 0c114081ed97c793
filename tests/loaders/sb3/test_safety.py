import base64
import io
import json
import os
import pickle
import zipfile

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from stable_baselines3 import PPO
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from torch import nn

import rlxray
from rlxray.loaders.pickles import as_data, read_pickle
from rlxray.runs.settings_files import read_settings


class Trap:
    """Makes a folder if it is ever unpickled."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def members_of(model):
    saved = io.BytesIO()
    model.save(saved)
    with zipfile.ZipFile(saved) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture(scope="module")
def members():
    return members_of(PPO("MlpPolicy", "CartPole-v1", seed=0))


def write_zip(folder, members, files=(), **fields):
    data = json.loads(members["data"])
    for name, value in fields.items():
        data[name] = (
            {":serialized:": base64.b64encode(value).decode()}
            if isinstance(value, bytes)
            else value
        )
    with zipfile.ZipFile(folder / "CartPole-v1.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (members | {"data": json.dumps(data)} | dict(files)).items():
            archive.writestr(name, content)
    return folder / "CartPole-v1.zip"


def torch_file(value):
    file = io.BytesIO()
    torch.save(value, file)
    return file.getvalue()


@pytest.mark.parametrize(
    "place", ["policy_class", "policy_kwargs", "observation_space", "weights", "normaliser"]
)
def test_no_part_of_a_file_runs(tmp_path, members, place):
    trap = Trap(tmp_path / "sprung")
    fields = {"policy_kwargs": pickle.dumps({"activation_fn": trap})}.get(place, pickle.dumps(trap))
    files = {"policy.pth": torch_file({"w": trap})} if place == "weights" else {}
    if place == "normaliser":
        (tmp_path / "vecnormalize.pkl").write_bytes(pickle.dumps(trap))
    with pytest.raises(rlxray.InputError):
        rlxray.load_agent(write_zip(tmp_path, members, files, **{place: fields}))
    assert not (tmp_path / "sprung").exists()


def test_fields_that_are_not_needed_are_never_decoded(tmp_path, members):
    junk = dict.fromkeys(
        ["lr_schedule", "clip_range", "_last_obs", "ep_info_buffer"], b"not a pickle"
    )
    path = write_zip(tmp_path, members, {"policy.optimizer.pth": b"junk"}, **junk)
    assert len(rlxray.rollout(rlxray.load_agent(path), frames=2, film=False)) == 2


def test_zoo_settings_are_data(tmp_path):
    path = tmp_path / "config.yml"
    path.write_text(
        "!!python/object/apply:collections.OrderedDict\n"
        f"- - [call, !!python/object/apply:os.mkdir ['{tmp_path}/sprung']]\n"
        "  - [kind, !!python/name:torch.nn.ReLU '']\n"
        "  - [policy_kwargs, 'dict(a=1/0)']\n"
    )
    expected = {
        "call": [f"{tmp_path}/sprung"],
        "kind": "torch.nn.ReLU",
        "policy_kwargs": "dict(a=1/0)",
    }
    assert read_settings(path) == expected
    assert not (tmp_path / "sprung").exists()
    laughs = ["a0: &a0 [x, x]"] + [f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]" for n in range(1, 60)]
    for text in ("\n".join(laughs), "a: " + "[" * 5000, "a: &a [*a]"):
        path.write_text(text)
        with pytest.raises(rlxray.InputError, match="over the limit"):
            read_settings(path)


def test_a_custom_class_is_asked_for_and_never_defaulted(tmp_path):
    class Swirl(nn.Module):
        def forward(self, x):
            return x.sin()

    class Reader(FlattenExtractor):
        pass

    own = {"activation_fn": Swirl, "features_extractor_class": Reader}
    model = PPO("MlpPolicy", "CartPole-v1", policy_kwargs=own, seed=0)
    path = write_zip(tmp_path, members_of(model))
    with pytest.raises(rlxray.InputError, match=r"Swirl.*policy_kwargs=\{'activation_fn'"):
        rlxray.load_agent(path)
    with pytest.raises(rlxray.InputError, match=r"Reader.*'features_extractor_class'"):
        rlxray.load_agent(path, policy_kwargs={"activation_fn": Swirl})
    x = torch.rand(3, 4)
    value = rlxray.load_agent(path, policy_kwargs=own)(x).value
    assert torch.allclose(value, model.policy.predict_values(x)[:, 0])


def test_a_policy_that_acts_by_its_own_route_is_refused():
    class Contrary(ActorCriticPolicy):
        def _predict(self, observation, deterministic=False):
            return 1 - super()._predict(observation, deterministic)

    with pytest.raises(rlxray.InputError, match="a way of its own"):
        rlxray.load_agent(PPO(Contrary, "CartPole-v1"))


def test_an_old_network_with_shared_layers_opens(tmp_path, members):
    sizes = {"mlp_extractor.shared_net.0": (4, 8), "mlp_extractor.policy_net.0": (8, 5)}
    layers = {
        name: nn.Linear(*size)
        for name, size in (sizes | {"action_net": (5, 2), "value_net": (8, 1)}).items()
    }
    weights = {
        f"{name}.{k}": w for name, layer in layers.items() for k, w in layer.state_dict().items()
    }
    path = write_zip(
        tmp_path,
        members,
        {"policy.pth": torch_file(weights)},
        policy_kwargs={"net_arch": [8, {"pi": [5]}]},
    )
    shared, hidden, actor, critic = layers.values()
    x = torch.rand(3, 4)
    outputs = rlxray.load_agent(path)(x)
    assert torch.allclose(outputs.actor, actor(hidden(shared(x).tanh()).tanh()))
    assert torch.allclose(outputs.value, critic(shared(x).tanh())[:, 0])


DOUBLING = b"\x80\x04}\x8c\x08net_arch)" + b"2\x86" * 200 + b"s."


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"files": {"padding": bytes(80 << 20)}}, "would unpack"),
        ({"files": {"data": "[" * 100_000}}, "damaged"),
        (
            {"policy_kwargs": b"\x80\x04}\x8c\x01a)" + b"\x85" * 100_000 + b"s."},
            "levels of nesting",
        ),
        ({"policy_kwargs": DOUBLING}, "levels of nesting"),
        ({"policy_kwargs": b"N0" * 300_000 + b"}."}, "steps"),
        ({"policy_kwargs": {"net_arch": [10**6]}}, "far larger than its weights"),
    ],
)
def test_input_past_a_limit_is_refused(tmp_path, members, changes, message):
    with pytest.raises(rlxray.InputError, match=message):
        rlxray.load_agent(write_zip(tmp_path, members, **changes))


@settings(max_examples=150)
@given(
    target=st.sampled_from(
        ["archive", "data", "policy.pth", "policy_class", "observation_space", "action_space"]
    ),
    where=st.floats(0, 1),
    patch=st.none() | st.binary(min_size=1, max_size=4),
)
def test_a_damaged_archive_opens_or_gives_a_message(tmp_path, members, target, where, patch):
    def damaged(data):
        place = int(where * (len(data) - 1))
        return data[:place] + (patch + data[place + len(patch) :] if patch else b"")

    if target == "archive":
        path = write_zip(tmp_path, members)
        path.write_bytes(damaged(path.read_bytes()))
    elif target in members:
        path = write_zip(tmp_path, members, {target: damaged(members[target])})
    else:
        pickled = base64.b64decode(json.loads(members["data"])[target][":serialized:"])
        path = write_zip(tmp_path, members, **{target: damaged(pickled)})
    try:
        assert rlxray.load_agent(path).outputs == ("logits", "value")
        assert patch
    except rlxray.InputError as error:
        assert len(str(error)) > 20


PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda part: st.lists(part) | st.tuples(part, part) | st.dictionaries(st.text(), part),
    max_leaves=12,
)


@given(PLAIN, arrays(st.sampled_from(["f4", ">f8", "i8", "u1"]), array_shapes()), st.integers(3, 5))
def test_the_inert_reader_agrees_with_pickle(value, array, protocol):
    found, found_array = as_data(read_pickle(pickle.dumps([value, array.T], protocol)))
    assert found == value
    np.testing.assert_array_equal(found_array, array.T)
