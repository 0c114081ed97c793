"""Each view's numbers, against SciPy, pandas, torch or a hand calculation."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from made_runs import made_run
from scipy.spatial.distance import jensenshannon
from scipy.special import softmax
from scipy.stats import entropy
from torch.distributions import Normal, kl_divergence

from rlxray.metrics.actions import policy_history
from rlxray.metrics.rewards import outliers, rolling
from rlxray.metrics.states import state_map
from rlxray.recording.summaries import activation_summary, summary
from rlxray.report.downsample import extremes
from rlxray.runs.run import Curve
from rlxray.training.advantages import advantages

SEEDS = st.integers(0, 2**32).map(np.random.default_rng)


@given(SEEDS, st.integers(2, 6))
def test_discrete_measures(rng, actions):
    logits = rng.normal(0, 3, (2, 5, actions)).astype(np.float32)
    rows = [
        {"step": k, "kind": "logits", "sizes": [actions], "actor": logits[k].ravel()}
        for k in (0, 1)
    ]
    found, (before, after) = policy_history(made_run(probes=rows)), softmax(logits.astype(float), 2)
    assert found.confidence[1] == pytest.approx(1 - entropy(after, axis=1).mean() / np.log(actions))
    assert found.divergence[0] == pytest.approx((jensenshannon(before, after, axis=1) ** 2).mean())
    assert found.convergence[0] == pytest.approx(
        np.sqrt(((logits[1] - logits[0]) ** 2).sum(1)).mean(), 1e-5
    )
    assert found.churn[0] == np.mean(before.argmax(1) != after.argmax(1))


@given(SEEDS)
def test_gaussian_measures(rng):
    mean, log_std = rng.normal(size=(2, 2, 5, 3)).astype(np.float32)
    rows = [
        {
            "step": k,
            "kind": "mean",
            "sizes": [3],
            "actor": mean[k].ravel(),
            "log_std": log_std[k].ravel(),
        }
        for k in (0, 1)
    ]
    found = policy_history(made_run(probes=rows))
    before, after = (Normal(torch.tensor(mean[k]), torch.tensor(log_std[k]).exp()) for k in (0, 1))
    both_ways = kl_divergence(before, after) + kl_divergence(after, before)
    assert found.divergence[0] == pytest.approx(both_ways.sum(1).mean().item(), 1e-4)
    assert found.confidence[1] == pytest.approx(after.entropy().sum(1).mean().item(), abs=1e-4)


@given(SEEDS, st.integers(2, 9), st.sampled_from([0, 1e9]))
def test_rolling_equals_pandas(rng, window, level):
    noise = rng.normal(size=40)
    _, mean, deviation = rolling(Curve(np.arange(40), noise + level), window)
    windows = pd.Series(noise).rolling(window)
    assert mean - level == pytest.approx(windows.mean().dropna().to_numpy(), abs=1e-5)
    assert deviation == pytest.approx(windows.std(ddof=0).dropna().to_numpy(), abs=1e-5)


def test_early_learning_is_no_outlier():
    values = np.minimum(np.arange(1000.0), 100)
    values[500] = 0
    assert np.flatnonzero(outliers(values)).tolist() == [500]


@given(SEEDS, st.integers(1, 500), st.integers(1, 30))
def test_thinning_keeps_the_ends_the_extremes_and_the_first_nan(rng, count, buckets):
    values = np.insert(rng.normal(size=count), gap := rng.integers(count), np.nan)
    kept = extremes(values, buckets)
    assert {0, count, gap, np.nanargmin(values), np.nanargmax(values)} <= set(kept)
    assert len(kept) <= 2 * buckets + 3


def test_the_state_map_is_the_pca_of_standardised_features():
    features = (
        np.random.default_rng(0).normal(size=(300, 4)).cumsum(1) * [1, 100, 0.01, 1]
    ).astype(np.float32)
    rows = [{"step": k, "features": row, "action": [0]} for k, row in enumerate(features)]
    found = state_map(made_run(states=rows))
    left, sizes, _ = np.linalg.svd(
        (features - features.mean(0)) / features.std(0), full_matrices=False
    )
    np.testing.assert_allclose(abs(found.points), abs(left * sizes)[:, :2], atol=1e-4)
    assert found.explained == pytest.approx(sizes[:2] ** 2 / 1200, 1e-4)


@given(SEEDS, st.integers(1, 30_000))
def test_a_summary_has_the_exact_size_and_extremes(rng, count):
    values = rng.normal(size=count)
    found = summary(torch.tensor(values))
    assert found["rms"] == pytest.approx(np.sqrt(np.mean(values**2)))
    assert found["quantiles"][[0, -1]] == pytest.approx([values.min(), values.max()])
    assert np.mean(values <= found["quantiles"][3]) == pytest.approx(0.5, abs=0.06 + 1 / count)


def test_inactive_units_and_rank():
    relu = torch.zeros(8, 4)
    relu[:4, 0] = relu[4:, 1] = 1
    assert [activation_summary(relu, "relu")[key] for key in ("inactive", "rank")] == [0.5, 2]
    assert activation_summary(0 * relu, "relu")["inactive"] == 1
    assert activation_summary(torch.tensor([[0.99, 0.5], [-0.99, 0.1]]), "tanh")["inactive"] == 0.5


def test_advantages_stop_at_the_end_of_an_episode():
    rewards, zeros = torch.tensor([[1.0], [2], [4]]), torch.zeros(3, 1)
    found = advantages(
        rewards, zeros, zeros + 10, torch.tensor([[False], [True], [False]]), 0.5, 0.5
    )
    assert found[:, 0].tolist() == [6 + 7 / 4, 7, 9]
