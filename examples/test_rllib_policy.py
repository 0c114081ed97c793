"""Run by `make test-rllib`, outside the main test suite."""

import numpy as np
import torch
from rllib_policy import agent

import rlxray


def test_plays_as_rllib_does_and_is_explained(tmp_path):
    wrapped = agent()
    found = rlxray.explain_agent(wrapped, frames=40)
    batch = {"obs": torch.tensor(found.played.observations)}
    module = wrapped.module
    policy = module.get_inference_action_dist_cls().from_logits(
        module.forward_inference(batch)["action_dist_inputs"]
    )
    assert np.array_equal(found.played.actions, policy.to_deterministic().sample())
    assert found.maps.actor.shape == found.maps.critic.shape == (40, 4)
    assert found.maps.actor.max() > 0
    assert rlxray.write_report(tmp_path / "report.html", found).stat().st_size > 10_000
