"""The coalitions that say most about Shapley values, and how to weigh their outputs.

This is Bayesian quadrature. Write a coalition as s, with +1 for a member and -1 otherwise. Shapley
values depend only on the odd part of the game, v(s) - v(-s). We take that as a Gaussian process in
which an interaction of j features has the variance rho^j, and main effects are unbounded. Its
covariance is then the odd part of the product of (1 + rho s_i s'_i). The estimate is exact for main
effects and for interactions of two features, and it adds up to v(all) - v(none).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import roots_sh_legendre

from rlxray._internal.trees import Array

MOST_COALITIONS = 512
"""Choosing takes cubic time, so a larger budget repeats a design."""
CANDIDATES = 8
"""For each coalition that is chosen."""
MAIN_EFFECTS = 1e7


class Design(NamedTuple):
    coalitions: Array
    """(count, features). The first is everyone, and then the features leave one by one."""
    weights: Array
    """(count, features): from each coalition's output less its complement's, to the values."""


def design_for(features: int, count: int, rng: np.random.Generator) -> Design:
    order = np.triu(np.ones((features, features), bool))
    if count <= features:
        # One order, forwards and backwards: each feature gets the mean of its two gains.
        weights = (np.eye(features) - np.eye(features, k=-1)) / 2
        weights[0, -1] += 0.5
        return Design(order, weights)
    sizes = 1 + np.arange(CANDIDATES * count) % (features // 2)
    drawn = rng.random((len(sizes), features)).argsort(1) < sizes[:, None]
    candidates = np.r_[order, drawn]
    signs, rho = 2.0 * candidates - 1, min(3 / features, 0.3)
    covariance, with_values = _covariance(features, rho), _with_values(signs, rho)
    # A pivoted Cholesky factorisation, whose pivot leaves the least variance in the values.
    factor, chosen = np.zeros((count, len(signs))), []
    variance, left = np.full(len(signs), covariance[-1]), with_values.copy()
    for k in range(count):
        gain = np.einsum("ij,ij->i", left, left) / variance.clip(1e-4) * (variance > 1e-4)
        if k >= features and not gain.any():
            break
        chosen.append(best := k if k < features else int(gain.argmax()))
        column = covariance[(candidates == candidates[best]).sum(1)] - factor[:k, best] @ factor[:k]
        factor[k] = column / np.sqrt(column[best])
        left -= np.outer(factor[k], left[best] / factor[k, best])
        variance -= factor[k] ** 2
    agreements = ((signs[chosen] @ signs[chosen].T + features) / 2).astype(int)
    weights = np.linalg.solve(covariance[agreements], with_values[chosen]) / 2
    return Design(candidates[chosen], weights)


def _covariance(features: int, rho: float) -> Array:
    """Between two coalitions, by the number of features on which they agree."""
    agree = np.arange(features + 1)
    product = (1 + rho) ** agree * (1 - rho) ** (features - agree)
    return (product - product[::-1]) / 2 + MAIN_EFFECTS * rho * (2 * agree - features)


def _with_values(signs: Array, rho: float) -> Array:
    """The covariance of each coalition's output with each feature's Shapley value."""
    features = signs.shape[1]
    times, shares = roots_sh_legendre(16)
    others = np.arange(features)[:, None]
    integral = (1 + rho * times) ** others * (1 - rho * times) ** (features - 1 - others) @ shares
    other_members = (signs > 0).sum(1, keepdims=True) - (signs > 0)
    return 2 * rho * signs * ((integral + integral[::-1])[other_members] / 2 + MAIN_EFFECTS)
