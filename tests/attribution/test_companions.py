import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import entropy
from torch import nn
from toys import linear, spot_agent

import rlxray
from rlxray.attribution.action_scores import action_scores
from rlxray.explain.learning_study import memory_along


@given(st.integers(1, 7), st.integers(0, 999), st.sampled_from([0.01, 1, 10]))
def test_action_scores_are_the_papers_formulas(actions, seed, size):
    rng = np.random.default_rng(seed)
    before, after = size * rng.normal(size=(2, 9, actions))
    allowed = rng.random((9, actions)) < 0.8
    allowed[:, 0] = True
    given = np.where(allowed, before, -np.inf), after, allowed
    advantage, sarfa = action_scores(*map(torch.from_numpy, given)).numpy()
    for row in range(9):
        q, moved = before[row, allowed[row]], after[row, allowed[row]]
        best = q.argmax()
        assert advantage[row] == pytest.approx(
            max(0, q[best] - q.mean() - moved[best] + moved.mean())
        )
        drop, expected = softmax(q)[best] - softmax(moved)[best], 0
        if drop > 0:
            k = 1 / (1 + entropy(*(softmax(np.delete(x, best)) for x in (q, moved))))
            expected = 2 * k * drop / (k + drop)
        assert sarfa[row] == pytest.approx(expected, rel=1e-6, abs=1e-9)


def test_a_feature_that_lifts_every_action_alike_has_no_action_specific_score():
    agent = linear([[1, 1, 0], [1, -1, 0]], "q")
    maps = rlxray.saliency_maps(agent, np.array([[3.0, 1, 5], [-3, -1, -5]]), companions=True)
    assert maps.actor[0].tolist() == [9, 1, 0]
    assert maps.advantage[0].tolist() == [0, 1, 0]
    drop = 1 / (1 + np.exp(-2)) - 0.5
    assert maps.sarfa[0] == pytest.approx([0, 2 * drop / (1 + drop), 0])
    assert maps.jacobian.tolist() == [[1, 1, 0]] * 2
    assert rlxray.saliency_maps(linear([[1, 1]], "mean"), np.eye(2)).sarfa is None


def test_the_jacobian_of_an_image_is_the_slope_worked_by_hand():
    frames = rlxray.rollout(spot_agent(), frames=2).observations
    slope = 2 * frames[:, 0].astype(float) / 255**2
    assert rlxray.jacobian_saliency(spot_agent(), frames) == pytest.approx(slope, abs=1e-8)
    cells = rlxray.jacobian_saliency(spot_agent(), frames, stride=5)
    assert cells[0, 4, 10] == pytest.approx(slope[0, 18:23, 48:53].sum(), rel=1e-4)


class Remembering(nn.Module):
    def __init__(self, cell):
        super().__init__()
        self.cell = cell(4, 2)

    def forward(self, state, memory):
        memory = self.cell(state, memory)
        return memory[0] if isinstance(memory, tuple) else memory, memory


def remembering(cell, seed):
    torch.manual_seed(seed)
    start = (torch.zeros(2), torch.zeros(2)) if cell is nn.LSTMCell else torch.zeros(2)
    outputs = ("logits", "memory")
    return rlxray.wrap(
        Remembering(cell), outputs, memory=start, make_env="CartPole-v1", name=str(seed)
    )


@pytest.mark.parametrize("cell", [nn.LSTMCell, nn.GRUCell])
def test_memory_saliency_scales_a_grus_state_and_only_an_lstms_cell(cell):
    agent = remembering(cell, 0)
    played = rlxray.rollout(agent, frames=8, film=False)
    found = rlxray.memory_saliency(agent, played.observations, played.memory)
    for step in range(8):
        state, whole = torch.tensor(played.observations[step]), played.memory[step]
        whole = tuple(map(torch.tensor, whole)) if cell is nn.LSTMCell else torch.tensor(whole)
        faded = (whole[0], 0.99 * whole[1]) if cell is nn.LSTMCell else 0.99 * whole
        change = agent.module(state, whole)[0] - agent.module(state, faded)[0]
        assert found[step] == pytest.approx(change.square().sum().item() / 2, rel=0.01, abs=1e-12)
    assert found[0] == 0 < found[3]


def test_each_agent_of_a_learning_study_builds_its_own_memory():
    early, final = remembering(nn.GRUCell, 1), remembering(nn.GRUCell, 0)
    whole = rlxray.rollout(final, frames=40, film=False)
    assert whole.episode[-1] > 0
    assert memory_along(final, [whole]) == pytest.approx(whole.memory, abs=1e-6)

    own, memory = [], None
    for state, step in zip(torch.tensor(whole.observations), whole.step, strict=True):
        memory = memory if step else torch.zeros(2)
        own.append(memory.detach().numpy())
        memory = early.module.cell(state, memory)
    expected = rlxray.saliency_maps(early, whole.observations[3:], np.array(own[3:]))
    study = rlxray.explain_agent(final, 37, skip=3, earlier=[early], replay_episodes=0).learning
    assert study.stages[0].maps.actor == pytest.approx(expected.actor, rel=1e-3, abs=1e-9)
    assert [stage.name for stage in study.stages] == ["1", "0"] and study.stages[1].agreement == 1
    with pytest.raises(rlxray.InputError, match="cannot share frames"):
        rlxray.learning_study([spot_agent(), final], whole)
