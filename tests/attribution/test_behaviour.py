import subprocess
import sys

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn
from toys import Balancer, Noise, assert_maps_match, plain_saliency

import rlxray

FRAMES = np.random.default_rng(0).integers(256, size=(3, 1, 24, 24), dtype=np.uint8)


def small_cnn():
    torch.manual_seed(0)
    return nn.Sequential(
        *(nn.Conv2d(1, 4, 4, 2), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(0.5)),
        *(nn.Flatten(), nn.Linear(484, 3)),
    )


@pytest.mark.parametrize("fails", [False, True])
def test_the_module_is_left_as_it_was_found(fails):
    network = small_cnn().train()
    network[2].eval()
    network(torch.ones(2, 1, 24, 24)).sum().backward()
    calls = []
    network[0].register_forward_hook(lambda *_: calls.append(1))

    def state():
        return (
            [
                (m.training, len(m._forward_hooks), len(m._forward_pre_hooks))
                for m in network.modules()
            ],
            [(t.tolist(), t.stride(), t.data_ptr()) for t in network.state_dict().values()],
            [(p.requires_grad, p.grad.tolist()) for p in network.parameters()],
            (torch.get_rng_state().tolist(), torch.get_num_threads(), torch.is_grad_enabled()),
        )

    before = state()
    agent = rlxray.wrap(network, "q")
    if fails:
        with pytest.raises(rlxray.InputError, match=r"shape \[1, 20, 24\]"):
            rlxray.saliency_maps(agent, FRAMES[:, :, :20])
    else:
        assert np.array_equal(*(rlxray.saliency_maps(agent, FRAMES).actor for _ in range(2)))
    assert calls
    assert state() == before


def test_a_q_agent_scores_q_and_its_maximum_without_masked_actions():
    network = small_cnn().eval()
    mask = np.array([[True, False, True]] * 3)
    agent = rlxray.wrap(network, "q", memory={"action_mask": mask[0]}, forward=lambda n, x, _: n(x))
    maps = rlxray.saliency_maps(agent, FRAMES, {"action_mask": mask})

    @torch.no_grad()
    def answer(frame):
        q = network(torch.tensor(frame[None]).float())[0, [0, 2]]
        return q, q.max()

    assert_maps_match(np.stack([maps.actor[1], maps.critic[1]]), plain_saliency(answer, FRAMES[1]))


def test_a_feature_moves_to_its_mean():
    states = np.array([[1.0, 0, 0, 3], [3, 0, 1, 3]])
    maps = rlxray.saliency_maps(rlxray.wrap(Balancer((1.0, 5, 2, 7))), states)
    # Logits are ∓w·x, so a feature that is d from its mean scores (w d)².
    assert maps.actor == pytest.approx(np.array([[1, 0, 1, 0]] * 2))
    assert maps.critic == pytest.approx(np.array([[0.5, 0, 0.5, 0]] * 2))


def test_a_category_takes_its_other_values_by_frequency():
    table = nn.Embedding.from_pretrained(torch.tensor([[0.0], [2.0], [6.0]]))
    agent = rlxray.wrap(table, "q", forward=lambda net, x: net(x.long()))
    maps = rlxray.saliency_maps(agent, np.array([0, 0, 1, 2]))
    assert maps.actor[0, 0] == pytest.approx(2 / 4 + 18 / 4)


def test_a_dict_gets_a_map_for_each_image_and_scores_for_each_vector():
    network = small_cnn().eval()
    space = spaces.Dict(
        camera=spaces.Box(0, 255, (1, 24, 24), np.uint8), speed=spaces.Box(-1, 1, (3,))
    )
    agent = rlxray.wrap(
        network,
        "logits",
        forward=lambda net, x: net(x["camera"]) + x["speed"],
        make_env=lambda: Noise(space, spaces.Discrete(3)),
    )
    played = rlxray.rollout(agent)
    maps = rlxray.saliency_maps(agent, played.observations)
    alone = rlxray.saliency_maps(rlxray.wrap(network, "logits"), played.observations["camera"])
    speed = played.observations["speed"]
    assert maps.method == {"camera": "local", "speed": "features"}
    assert maps.critic is None
    assert_maps_match(maps.actor["camera"], alone.actor)
    assert maps.actor["speed"] == pytest.approx((speed - speed.mean(0)) ** 2 / 2, abs=1e-4)


def test_flat_frames_score_nothing():
    maps = rlxray.saliency_maps(rlxray.wrap(small_cnn(), "q"), np.full((2, 1, 24, 24), 7.0))
    assert not maps.actor.any()


@pytest.mark.parametrize(
    ("forward", "memory", "message"),
    [
        (lambda n, x: n(x) * torch.nan, None, "NaN or infinite"),
        (lambda n, x: n(x) + torch.randn(3), None, "changes between calls"),
        (lambda n, x: n(x / x.mean()), None, "rest of the batch"),
        (lambda n, x, m: n(x), torch.zeros(2), "has a memory"),
    ],
)
def test_refuses_what_would_give_a_false_map(forward, memory, message):
    with pytest.raises(rlxray.InputError, match=message):
        rlxray.saliency_maps(rlxray.wrap(small_cnn(), "q", forward=forward, memory=memory), FRAMES)


def test_memory_stays_flat_as_frames_grow():
    script = """
import resource, numpy as np, rlxray
from rlxray.networks.pixels import PixelNetwork
agent = rlxray.wrap(PixelNetwork("cnn", 4))
frames = np.random.default_rng(0).integers(256, size=(1000, 4, 84, 84), dtype=np.uint8)
for count in (100, 1000):
    rlxray.saliency_maps(agent, frames[:count])
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
    few, many = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert many < 1.1 * few


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_gives_the_same_maps():
    agent = rlxray.wrap(small_cnn(), "q")
    on_gpu = rlxray.saliency_maps(agent, FRAMES, device="cuda")
    assert agent.device.type == "cpu"
    assert_maps_match(on_gpu.actor, rlxray.saliency_maps(agent, FRAMES).actor)
