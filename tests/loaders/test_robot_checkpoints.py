"""Checkpoints of real trainings, against the networks of the libraries that wrote them."""

import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
from robots import STEPS, answers, close, rsl_runner, skrl_runner, train_rl_games, write_settings
from torch import nn

import rlxray

pytestmark = pytest.mark.usefixtures("threads_come_back")
RECURRENT = {"class_name": "RNNModel", "rnn_hidden_dim": 8}
RSL_ACTORS = {
    "plain": {"activation": "lrelu"},
    "lstm": RECURRENT | {"rnn_type": "lstm", "rnn_num_layers": 2},
    "gru": RECURRENT | {"rnn_type": "gru"},
    "log std": {"distribution_cfg": {"class_name": "GaussianDistribution", "std_type": "log"}},
    "own noise": {"distribution_cfg": {"class_name": "HeteroscedasticGaussianDistribution"}},
    "beta": {"distribution_cfg": {"class_name": "BetaDistribution", "action_range": (-2, 3)}},
    "squashed": {
        "distribution_cfg": {"class_name": "SquashedGaussianDistribution", "action_range": (0, 2)}
    },
    "residual": {"network_cfg": {"class_name": "ResidualMLP", "hidden_dim": 8}},
}


def trained_rsl(folder, kind):
    runner, settings = rsl_runner(**RSL_ACTORS[kind])
    runner.learn(2)
    torch.save(runner.alg.save(), folder / "model_2.pt")
    write_settings(folder, settings)
    runner.alg.eval_mode()
    for model in (runner.alg.actor, runner.alg.critic):
        model.reset()
    return runner.alg


@pytest.mark.parametrize("kind", RSL_ACTORS)
def test_rsl_rl(tmp_path, kind):
    alg = trained_rsl(tmp_path, kind)
    for rows, ours in answers(rlxray.load_agent(tmp_path)):
        alg.actor({"policy": rows}, stochastic_output=True)
        assert close(ours.actor, alg.actor.output_mean)
        assert ours.gaussian is None or close(
            ours.gaussian[1].exp(), alg.actor.output_std.expand(9, 2)
        )
        recurrent = kind in ("lstm", "gru")
        assert close(ours.value, alg.critic({"policy": rows})) if recurrent else ours.value is None


@pytest.mark.parametrize("version", [2, 3])
def test_the_older_layouts_of_rsl_rl(tmp_path, version):
    alg = trained_rsl(tmp_path, "gru")
    saved = {"model_state_dict": {"std": torch.ones(2)}}
    for role in ("actor", "critic"):
        for name, weight in getattr(alg, role).state_dict().items():
            part, _, rest = name.partition(".")
            place = {
                "mlp": role,
                "rnn": f"memory_{role[0]}",
                "obs_normalizer": f"{role}_obs_normalizer",
            }
            if version == 2 and part == "obs_normalizer":
                key = "obs" if role == "actor" else "privileged_obs"
                saved.setdefault(f"{key}_norm_state_dict", {})[rest] = weight
            elif part in place:
                saved["model_state_dict"][f"{place[part]}.{rest}"] = weight
    torch.save(saved, tmp_path / "model_10.pt")
    write_settings(tmp_path, {"policy": {"activation": "elu"}})
    agent = rlxray.load_agent(tmp_path)
    assert agent.name == "model_10"
    for rows, ours in answers(agent):
        assert close(ours.actor, alg.actor({"policy": rows}))
        assert close(ours.value, alg.critic({"policy": rows}))


def shared_and_squashed(settings):
    models = settings["models"]
    models["separate"], models["policy"]["output"] = False, "2 * tanh(ACTIONS)"
    models["policy"]["network"][0]["activations"] = ["relu", "softsign"]
    models["value"]["network"] = models["policy"]["network"]


@pytest.mark.parametrize("shared", [False, True])
def test_skrl(tmp_path, shared):
    runner, settings = skrl_runner(shared_and_squashed) if shared else skrl_runner()
    runner.run("train")
    (tmp_path / "checkpoints").mkdir()
    (theirs := runner.agent).save(tmp_path / "checkpoints" / "best_agent.pt")
    write_settings(tmp_path, settings)
    for rows, ours in answers(rlxray.load_agent(tmp_path)):
        inputs = {"observations": theirs._observation_preprocessor(rows)}
        more = theirs.policy.act(inputs, role="policy")[1]
        assert close(ours.actor, more["mean_actions"]) and close(
            ours.gaussian[1][0], more["log_std"]
        )
        if shared:
            value = theirs.value.act(inputs, role="value")[0]
            assert close(ours.value, theirs._value_preprocessor(value, inverse=True))
        else:
            assert ours.value is None


RNN = {"units": 8, "layers": 1, "layer_norm": True, "concat_input": True}


@pytest.mark.parametrize(
    "network",
    [
        {},
        {"discrete": True, "separate": True},
        {"rnn": RNN | {"name": "lstm", "before_mlp": True, "concat_output": True}},
        {"rnn": RNN | {"name": "gru"}, "separate": True},
    ],
)
def test_rl_games(tmp_path, network, monkeypatch):
    # It scripts its normalisers for speed, which torch no longer offers.
    monkeypatch.setattr(torch.jit, "script", lambda module: module, raising=False)
    model = train_rl_games(tmp_path / "run", **network)
    states = [state[:, :9] for state in model.get_default_rnn_state() or ()]
    for rows, ours in answers(rlxray.load_agent(tmp_path / "run")):
        theirs = model({"obs": rows, "is_train": False, "prev_actions": None, "rnn_states": states})
        states, discrete = theirs["rnn_states"], "discrete" in network
        assert close(
            ours.actor.log_softmax(1) if discrete else ours.actor,
            theirs["logits" if discrete else "mus"],
        )
        assert close(ours.value, theirs["values"])


def test_rl_games_stretches_its_actions_to_the_environments(shared):
    agent = rlxray.load_agent(shared / "data/policies/rlgames-cartpole", "InvertedPendulum-v5")
    env = agent.make_env()
    env.reset(seed=0), env.step(np.float32([0.5]))
    assert env.unwrapped.data.ctrl.tolist() == [1.5]


def test_every_shared_policy_opens_without_its_library(shared):
    script = (
        "import sys, pathlib, rlxray\n"
        "agents = [rlxray.load_agent(p) for p in sorted(pathlib.Path(sys.argv[1]).iterdir())]\n"
        "print([(a.spaces[0].shape[0], a.spaces[1].shape[0]) for a in agents],"
        " sys.modules.keys() & {'rsl_rl', 'skrl', 'rl_games', 'onnxruntime'})"
    )
    said = subprocess.check_output(
        [sys.executable, "-c", script, shared / "data/policies"], text=True
    )
    assert said.strip() == "[(6, 2), (48, 12), (4, 1), (57, 15)] set()"


def test_the_activation_is_never_assumed(shared, tmp_path):
    folder = shared / "data/policies/rslrl-mjlab"
    alone = shutil.copy(folder / "model_14900.pt", tmp_path)
    with pytest.raises(rlxray.InputError, match=r"which activation.*--activation"):
        rlxray.load_agent(alone)
    export = rlxray.load_agent(next(folder.glob("*.onnx")))
    for activation, right in (("ELU", True), ("relu", False)):
        assert (
            rlxray.compare_policies(rlxray.load_agent(alone, activation=activation), export).agree
            == right
        )


def test_a_layer_that_is_not_known_is_never_skipped(tmp_path):
    saved = trained_rsl(tmp_path, "plain").save()
    saved["actor_state_dict"]["gate.weight"] = torch.ones(6)
    torch.save(saved, tmp_path / "model_2.pt")
    with pytest.raises(rlxray.InputError, match=r"gate\.weight"):
        rlxray.load_agent(tmp_path)


def test_a_bare_state_dict_gets_lines_that_work(tmp_path):
    network = nn.Sequential(nn.Linear(6, 5), nn.Tanh(), nn.Linear(5, 2))
    torch.save({"net": network.state_dict()}, tmp_path / "mine.pt")
    with pytest.raises(rlxray.InputError, match="net/0: 5 × 6\n  net/2: 2 × 5") as raised:
        rlxray.load_agent(tmp_path / "mine.pt")
    lines = [line[2:] for line in str(raised.value).splitlines()[-5:]]
    build = "torch.nn.Sequential(torch.nn.Linear(6, 5), torch.nn.Tanh(), torch.nn.Linear(5, 2))"
    (tmp_path / "agent.py").write_text("\n".join(lines).replace("...", build))
    agent = rlxray.load_agent(f"{tmp_path}/agent.py:make_agent")
    assert close(agent(STEPS[0]).actor, network(torch.from_numpy(STEPS[0])))


def test_what_holds_code_is_not_opened(tmp_path):
    with zipfile.ZipFile(tmp_path / "policy.pt", "w") as archive:
        for name in ("data/0", "data.pkl", "code/__torch__.py", "constants.pkl"):
            archive.writestr(f"policy/{name}", "")
    torch.save(nn.Linear(6, 2), tmp_path / "whole.pt")
    for name, said in (
        ("policy.pt", "TorchScript module, which holds code"),
        ("whole.pt", "whole Linear"),
    ):
        with pytest.raises(rlxray.InputError, match=said):
            rlxray.load_agent(tmp_path / name)
