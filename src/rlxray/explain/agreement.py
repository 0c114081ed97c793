"""`compare_policies`: whether two policies answer the same observations alike."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax

from rlxray._internal.errors import InputError, NotApplicable
from rlxray._internal.trees import Array, batch_size, from_leaves, named_leaves, parts_of
from rlxray.agents.actions import choice_sizes
from rlxray.agents.agent import Agent
from rlxray.agents.decisions import greedy_actions
from rlxray.agents.output_checks import require_agent
from rlxray.agents.validation import Inputs
from rlxray.envs.spaces import space_parts, unpacked
from rlxray.explain.agreement_result import Agreement
from rlxray.explain.logged_inputs import inputs_from
from rlxray.loaders.observations import Logged, logged_observations
from rlxray.rollouts.rollout import Rollout

DRAWN_ROWS, MOST_ROWS = 1000, 20_000
TOLERANCE = 1e-4
"""Of the largest output. Two runtimes round float32 differently, by about a hundredth of that."""


def compare_policies(
    first: Agent, second: Agent, observations: Any = None, seed: int = 0
) -> Agreement:
    """Test whether two policies act alike, as a checkpoint and its export should.

    Args:
        first: An agent, from `wrap` or `load_agent`.
        second: Another, which takes the same observations.
        observations: A `Rollout`, an array with one row for each step, or a file of them, as for
            `explain_agent`. By default they are drawn from a policy's normaliser, or from N(0, 1).
        seed: Seeds the observations that are drawn.

    Returns:
        An `Agreement`, which `write_report` can show. `str` gives its verdict.

    Raises:
        NotApplicable: The two have different actions.

    Examples:
        >>> net = torch.nn.Linear(4, 2)
        >>> clipped = rlxray.wrap(net, "mean", forward=lambda net, x: net(x.clamp(-1, 1)))
        >>> states = np.diag([1, 1, 3, 1])
        >>> found = rlxray.compare_policies(rlxray.wrap(net, "mean"), clipped, states)
        >>> found.agree, found.rows.tolist()
        (False, [2])
    """
    for agent in (first, second):
        require_agent(agent)
    if observations is None:
        logged = _drawn(first, second, seed)
    elif isinstance(observations, Rollout):
        firsts = np.flatnonzero(np.diff(observations.episode, prepend=-1))
        names = observations.labels.features.get("", ())
        logged = Logged(parts_of(observations.observations), names, firsts)
    else:
        logged = logged_observations(first if first.spaces[0] else second, observations)
    rows = np.arange(min(MOST_ROWS, batch_size(logged.observations)))
    ours, theirs = (inputs_from(agent, logged, rows) for agent in (first, second))
    one, other = ours.decisions, theirs.decisions
    if one.policy.shape != other.policy.shape:
        raise NotApplicable(
            f"{first.name} has {one.policy.shape[1]} outputs, and {second.name} "
            f"{other.policy.shape[1]}, so their actions cannot be compared."
        )
    if {one.kind, other.kind} == {"q", "probabilities"}:  # An export's Q-values pass for logits.
        one, other = (
            replace(each, policy=softmax(np.nan_to_num(each.policy, nan=-np.inf), 1))
            if each.kind == "q"
            else each
            for each in (one, other)
        )
    gaps, changed = np.abs(np.nan_to_num(one.policy - other.policy)), None
    if "mean" not in (one.kind, other.kind):
        sizes = choice_sizes(first.spaces[1]) if first.spaces[1] else one.policy.shape[1:]
        changed = (greedy_actions(one.policy, sizes) != greedy_actions(other.policy, sizes)).any(1)
    size = max(1e-2, float(np.abs(np.nan_to_num(one.policy, neginf=0)).max()))
    # Probabilities and Q-values have only their choice in common.
    apart = (
        changed
        if changed is not None and one.kind != other.kind
        else gaps.max(1) > TOLERANCE * size
    )
    actions = (
        ours.labels.actions
        or theirs.labels.actions
        or [f"action {k}" for k in range(gaps.shape[1])]
    )
    cause = _cause(ours, theirs, TOLERANCE * size) if apart.any() else ""
    return Agreement(
        (first.name, second.name),
        gaps,
        np.flatnonzero(apart),
        None if changed is None else float(changed.mean()),
        tuple(actions),
        "" if cause else _where(ours if ours.labels.features else theirs, apart),
        logged.notes,
        cause,
    )


def _drawn(first: Agent, second: Agent, seed: int) -> Logged:
    agent = next(
        (each for each in (first, second) if each.normaliser), first if first.spaces[0] else second
    )
    if (space := agent.spaces[0]) is None:
        raise InputError("Neither agent says what observations it takes, so pass some.")
    rng, parts = np.random.default_rng(seed), {}
    for key, part in space_parts(space).items():
        trained, noise = (
            agent.normaliser.get(key),
            rng.normal(size=(DRAWN_ROWS, *(part.shape or ()))),
        )
        parts[key] = trained.mean + trained.deviation * noise if trained else noise
    source = f"the normaliser of {agent.name}" if agent.normaliser else "a standard normal"
    note = f"No observations were given, so they are drawn from {source}."
    firsts = np.arange(0, DRAWN_ROWS, 50)
    return Logged(from_leaves(unpacked(space), parts), firsts=firsts, notes=(note,))


def _cause(ours: Inputs, theirs: Inputs, tolerance: float) -> str:
    """A sentence, if one of the usual slips of an export explains the difference."""
    for one, other in ((ours, theirs), (theirs, ours)):
        given, made = one.decisions.policy, other.decisions.policy
        if one.decisions.kind != "mean":
            break
        if np.allclose(given.clip(made.min(0), made.max(0)), made, 0, tolerance):
            bounds = f"{made.min():.3g} to {made.max():.3g}"
            return f"{other.agent.name} gives the same actions, clipped to the range {bounds}."
        scale = made.std(0) / given.std(0).clip(1e-30)
        shift = made.mean(0) - scale * given.mean(0)
        if len(given) > 2 and np.allclose(
            given * scale + shift, made, 0, tolerance * max(1, scale.max())
        ):
            return (
                f"{other.agent.name} gives the same actions, times {np.median(scale):.3g}. An "
                "export often leaves out the last rescaling to the environment's bounds."
            )
    normalised = [each.agent.name for each in (ours, theirs) if each.agent.normaliser]
    if len(normalised) == 1:
        return f"A normaliser was found only in {normalised[0]}; check that the other has it too."
    return ""


def _where(inputs: Inputs, apart: Array) -> str:
    """A clause on the feature that best tells the rows apart, if one does."""
    vectors = {
        key: rows for key, rows in named_leaves(inputs.observations).items() if rows.ndim == 2
    }
    if not vectors or not 5 <= apart.sum() <= len(apart) - 5:
        return ""
    from sklearn.tree import DecisionTreeClassifier  # It is slow to import.

    table = np.hstack(list(vectors.values()))
    names = [
        n for key, rows in vectors.items() for n in inputs.labels.names_of(key, rows.shape[1:])
    ]
    for values, wording in ((table, "{}"), (np.abs(table), "the size of {}")):
        tree = DecisionTreeClassifier(max_depth=1, random_state=0).fit(values, apart).tree_
        column, threshold = tree.feature[0], tree.threshold[0]
        if column < 0:  # Every row is the same.
            break
        above = values[:, column] > threshold
        for side, rows in (("above", above), ("below", ~above)):
            tells_apart = rows[apart].mean() > 0.6 and rows[~apart].mean() < 0.4
            if tells_apart and apart[rows].mean() > 0.9:
                return f"{wording.format(names[column])} is {side} {threshold:.3g}"
    return ""
