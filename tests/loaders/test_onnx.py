"""ONNX policies, against onnxruntime."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper, numpy_helper
from robots import STEPS, answers, close, rsl_runner
from torch import nn

import rlxray

pytestmark = pytest.mark.filterwarnings("ignore")
RNG = np.random.default_rng(0)


def runtime(path, rows, output=0, **others):
    """One row at a time, as a robot would."""
    session = onnxruntime.InferenceSession(path)
    name = session.get_inputs()[0].name
    return np.concatenate([session.run(None, {name: row[None], **others})[output] for row in rows])


def exported(module, example, path, names=("actions",), **options):
    options = {"input_names": ["obs"], "dynamo": False} | options
    torch.onnx.export(module.eval(), example, path, output_names=list(names), **options)
    return path


def graph_file(path, nodes, shape, opset=18, **constants):
    ports = [[helper.make_tensor_value_info(n, 1, s)] for n, s in (("obs", shape), ("mean", None))]
    weights = [
        numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()
    ]
    graph = helper.make_graph(nodes, "policy", *ports, weights)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9), path
    )
    return path


@pytest.mark.parametrize("name", ["mlagents-movetogoal", "playground-go1", "rslrl-mjlab"])
def test_real_exports(shared, name):
    (path,) = (shared / "data/policies" / name).glob("*.onnx")
    agent = rlxray.load_agent(path)
    rows = RNG.normal(0, 0.3, (33, *agent.spaces[0].shape)).astype(np.float32)
    inputs = torch.tensor(rows, requires_grad=True)
    actions = agent(inputs).actor
    assert actions.detach().numpy() == pytest.approx(runtime(path, rows, -1), abs=1e-5)
    step = 1e-2 * np.eye(rows.shape[1], dtype=np.float32)[1]
    slope = (runtime(path, rows + step, -1) - runtime(path, rows - step, -1))[:, 0] / 2e-2
    (gradient,) = torch.autograd.grad(actions[:, 0].sum(), inputs)
    assert np.median(np.abs(gradient[:, 1].numpy() - slope)) < 0.01 * np.abs(slope).mean()


def test_names_and_the_normaliser_come_from_the_file(shared):
    folder = shared / "data/policies/rslrl-mjlab"
    agent, trained = rlxray.load_agent(next(folder.glob("*.onnx"))), rlxray.load_agent(folder)
    names = agent.feature_names
    assert (len(names), names[3], names[9], names[-1]) == (
        57,
        "base_ang_vel x",
        "joint_pos 0",
        "command yaw rate",
    )
    assert agent.normaliser[""].deviation == pytest.approx(trained.normaliser[""].deviation)


class Pixels(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk = nn.Sequential(
            *(nn.Conv2d(2, 4, 4, 2, 1), nn.ReLU(), nn.MaxPool2d(3, 2, 1), nn.BatchNorm2d(4)),
            *(nn.Conv2d(4, 4, 3, groups=2, padding=1, padding_mode="reflect"), nn.GELU()),
            nn.AvgPool2d(2),
        )
        self.head = nn.Sequential(nn.LayerNorm(36), nn.Linear(36, 9), nn.Mish(), nn.Linear(9, 4))

    def forward(self, frames):
        # Its export has the batch size built in.
        outputs = self.head(self.trunk(frames / 255).reshape(int(frames.shape[0]), -1))
        return outputs[:, :3], outputs[:, 3:]


@pytest.mark.parametrize(
    ("batch", "options"), [(1, {"opset_version": 11}), (3, {}), (1, {"dynamo": True})]
)
def test_a_convolutional_policy_takes_any_batch_and_every_analysis(tmp_path, batch, options):
    torch.manual_seed(0)
    network, frames = Pixels(), RNG.uniform(0, 255, (5, 2, 24, 24)).astype(np.float32)
    path = exported(
        network,
        (torch.zeros(batch, 2, 24, 24),),
        tmp_path / "p.onnx",
        ("logits", "value"),
        **options,
    )
    agent = rlxray.load_agent(path)
    if batch == 1:
        assert agent(frames).actor.detach().numpy() == pytest.approx(
            runtime(path, frames), abs=1e-5
        )
    found, expected = (
        rlxray.explain_agent(each, observations=frames) for each in (agent, rlxray.wrap(network))
    )
    for name in ("actor", "critic", "jacobian"):
        ours, theirs = getattr(found.maps, name), getattr(expected.maps, name)
        assert np.abs(ours - theirs).max() < 5e-3 * theirs.max()
    assert found.trust.randomisation is not None


@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_rsl_rls_recurrent_exports(tmp_path, kind):
    runner, _ = rsl_runner(class_name="RNNModel", rnn_type=kind, rnn_hidden_dim=8, rnn_num_layers=2)
    runner.learn(1)
    model = runner.alg.actor.as_onnx()
    path = exported(
        model,
        model.get_dummy_inputs(),
        tmp_path / "p.onnx",
        model.output_names,
        input_names=model.input_names,
    )
    session = onnxruntime.InferenceSession(path)
    states = [np.zeros((2, 1, 8), np.float32)] * (len(model.input_names) - 1)
    for rows, ours in answers(rlxray.load_agent(path)):
        action, *states = session.run(
            None, dict(zip(model.input_names, [rows[4:5].numpy(), *states], strict=True))
        )
        assert close(ours.actor[4], torch.from_numpy(action))


def test_an_index_is_followed_back_to_its_scores(tmp_path):
    class Greedy(nn.Linear):
        def forward(self, x):
            return super().forward(x).softmax(1).argmax(1)

    network = Greedy(6, 3)
    agent = rlxray.load_agent(exported(network, (torch.zeros(1, 6),), tmp_path / "p.onnx"))
    scores = nn.Linear.forward(network, torch.from_numpy(STEPS[0]))
    assert agent.outputs == ("logits",) and close(agent(STEPS[0]).actor, scores)


def test_outputs_can_be_named(tmp_path):
    path = exported(nn.Linear(4, 2), (torch.zeros(1, 4),), tmp_path / "p.onnx", ["y"])
    assert "taken for a continuous action" in rlxray.load_agent(path).notes[0]
    assert rlxray.load_agent(path, outputs="q").outputs == ("q",)
    assert len(rlxray.rollout(rlxray.load_agent(path, "CartPole-v1"), frames=3, film=False)) == 3


WINDOWS = st.fixed_dictionaries({"strides": st.lists(st.integers(1, 3), min_size=2, max_size=2)})
PADDINGS = st.one_of(
    st.fixed_dictionaries({"pads": st.lists(st.integers(0, 1), min_size=4, max_size=4)}),
    st.fixed_dictionaries({"auto_pad": st.sampled_from(["SAME_UPPER", "SAME_LOWER", "VALID"])}),
)
AXES, ENDS = st.integers(-3, -1), st.integers(-9, 9)
OPERATIONS = st.one_of(
    st.builds(
        lambda op, window, pads: (
            op,
            {"w": RNG.normal(size=(3, 2, 3, 3)).astype("f")} if op == "Conv" else {},
            window | pads | {"kernel_shape": [3, 3]},
        ),
        st.sampled_from(["Conv", "MaxPool", "AveragePool"]),
        WINDOWS,
        PADDINGS,
    ),
    st.builds(
        lambda a, s, e, k: ("Slice", {"s": [s], "e": [e], "a": [a], "k": [k]}, {}),
        AXES,
        ENDS,
        ENDS,
        st.sampled_from([-2, -1, 1, 2]),
    ),
    st.builds(
        lambda a, i: ("Gather", {"i": i}, {"axis": a}),
        AXES,
        st.sampled_from([-1, [[0, 1], [1, -2]]]),
    ),
    st.builds(
        lambda op, a, k: (op, {"a": [a]}, {"keepdims": k}),
        st.sampled_from(["ReduceMean", "ReduceMax", "ReduceL2", "ReduceProd"]),
        AXES,
        st.integers(0, 1),
    ),
    st.builds(
        lambda op, a: (op, {}, {"axis": a}), st.sampled_from(["Softmax", "LogSoftmax"]), AXES
    ),
    st.builds(
        lambda m: ("Pad", {"p": [0, 0, 1, 2, 0, 0, 0, 1]}, {"mode": m}),
        st.sampled_from(["constant", "edge", "reflect"]),
    ),
    st.builds(
        lambda op: (op, {}, {}),
        st.sampled_from(
            [
                "Selu",
                "Softplus",
                "Softsign",
                "HardSigmoid",
                "HardSwish",
                "Celu",
                "Erf",
                "GlobalAveragePool",
            ]
        ),
    ),
)


@settings(max_examples=150)
@given(OPERATIONS)
def test_operators_equal_onnxruntimes(tmp_path_factory, operation):
    name, constants, attributes = operation
    nodes = [helper.make_node(name, ["obs", *constants], ["mean"], **attributes)]
    path = graph_file(tmp_path_factory.getbasetemp() / "op.onnx", nodes, [1, 2, 7, 8], **constants)
    rows = RNG.normal(size=(3, 2, 7, 8)).astype(np.float32)
    if (expected := runtime(path, rows).reshape(3, -1)).size:
        assert rlxray.load_agent(path)(rows).actor.detach().numpy() == pytest.approx(
            expected, abs=1e-5
        )


@pytest.mark.parametrize(
    ("operator", "constants", "said"),
    [
        ("Det", {}, "uses Det, which"),
        ("RandomNormalLike", {}, "samples its action"),
        ("Tile", {"n": [1 << 20, 1 << 20]}, "over the limit"),
    ],
)
def test_what_cannot_run_is_named(tmp_path, operator, constants, said):
    nodes = [helper.make_node(operator, ["obs", *constants], ["mean"])]
    with pytest.raises(rlxray.InputError, match=said):
        rlxray.load_agent(graph_file(tmp_path / "p.onnx", nodes, [1, 4], **constants))


def test_external_weights_stay_inside_the_folder(tmp_path):
    (inner := tmp_path / "inner").mkdir()
    nodes, weight = [helper.make_node("MatMul", ["obs", "w"], ["mean"])], np.eye(4, dtype="f") * 3
    model = onnx.load(path := graph_file(inner / "p.onnx", nodes, [1, 4], w=weight))
    onnx.save(model, path, save_as_external_data=True, location="w.bin", size_threshold=0)
    assert rlxray.load_agent(path)(np.ones((1, 4))).actor.tolist() == [[3] * 4]
    (inner / "w.bin").rename(tmp_path / "w.bin")
    with pytest.raises(rlxray.InputError, match="Put that file beside it"):
        rlxray.load_agent(path)
    (inner / "w.bin").symlink_to(tmp_path / "w.bin")
    with pytest.raises(rlxray.InputError, match="outside its own folder"):
        rlxray.load_agent(path)


@given(st.floats(0, 1), st.binary(min_size=1, max_size=4), st.booleans())
def test_a_damaged_file_gives_an_agent_or_a_message(tmp_path_factory, share, junk, cut):
    nodes = [
        helper.make_node("Gemm", ["obs", "w"], ["h"], transB=1),
        helper.make_node("Elu", ["h"], ["mean"]),
    ]
    path = graph_file(
        tmp_path_factory.getbasetemp() / "bad.onnx", nodes, [1, 2], w=np.eye(2, dtype="f")
    )
    data = path.read_bytes()
    place = int(share * len(data))
    path.write_bytes(data[:place] + junk + data[place + len(junk) :] * (not cut))
    try:
        assert rlxray.load_agent(path).outputs
    except rlxray.InputError as error:
        assert len(str(error)) > 30
