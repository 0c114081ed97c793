"""Policies that are no plain torch module, and environments of several agents."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import rlxray

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")
EXAMPLES = Path(__file__).parents[2] / "examples"


def networks():
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    yield nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2)), rng.normal(size=(12, 4))
    pixels = nn.Sequential(nn.Conv2d(1, 2, 4, 2), nn.ReLU(), nn.Flatten(), nn.Linear(162, 2))
    yield pixels, rng.random((4, 1, 20, 20))


@pytest.mark.parametrize(("network", "rows"), list(networks()))
@pytest.mark.parametrize("form", ["script", "trace", "numpy"])
def test_it_gets_the_maps_of_the_plain_module_and_says_what_is_left_out(network, rows, form):
    if form != "numpy" and not hasattr(torch.jit, form):
        pytest.skip("This torch no longer has TorchScript.")
    policy = {
        "script": lambda: torch.jit.script(network),
        "trace": lambda: torch.jit.trace(network, torch.zeros(rows.shape)),
        "numpy": lambda: lambda x: network(torch.from_numpy(x)).detach().numpy(),
    }[form]()
    found, expected = (
        rlxray.explain_agent(rlxray.wrap(each, "logits"), observations=rows)
        for each in (policy, network)
    )
    assert found.maps.actor == pytest.approx(expected.maps.actor, rel=1e-2, abs=1e-8)
    assert found.trust.randomisation is None and "No randomisation check" in found.trust.notes[0]
    if form == "numpy":
        assert found.weak is None and "outside torch" in found.not_applicable
        assert "Jacobian saliency" in found.labels.notes[0]
    else:
        assert abs(np.sum(found.weak.direction * expected.weak.direction)) == pytest.approx(1, 1e-3)


def test_the_jax_example():
    # In a process of its own, since JAX's threads do not survive the forks of other tests.
    command = [sys.executable, "-m", "rlxray", "evaluate", f"{EXAMPLES}/jax_policy.py:make_agent"]
    assert "500" in subprocess.check_output([*command, "--episodes", "3"], text=True)


def test_one_agent_of_a_pettingzoo_environment():
    from mpe2 import simple_spread_v4

    agent = rlxray.load_agent(f"{EXAMPLES}/pettingzoo_policy.py:make_agent")
    played, env = rlxray.rollout(agent, seed=3, film=False), simple_spread_v4.parallel_env()
    observations, rewards = env.reset(seed=3)[0], []
    while env.agents:
        actions = {
            name: int(agent(each[None]).actor.argmax()) for name, each in observations.items()
        }
        observations, paid, *_ = env.step(actions)
        rewards.append(paid["agent_0"])
    assert played.rewards == pytest.approx(rewards)
    with pytest.raises(rlxray.InputError, match="multi-agent environment"):
        rlxray.rollout(rlxray.load_agent(agent, simple_spread_v4.parallel_env))
