"""The replay check. A wrongly loaded agent gives a convincing, false picture, but plays badly."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import nn

from rlxray.agents.agent import Agent
from rlxray.agents.evaluation import evaluate
from rlxray.agents.results import Evaluation
from rlxray.diagnosis.finding import Diagnosis, Finding, Outcome
from rlxray.errors import InputError
from rlxray.progress import Progress
from rlxray.runs.scores import TrainingScores
from rlxray.trees import named_leaves

CODE = "replay-mismatch"
EPISODE_STEPS = 4000
"""The step budget is this for each episode asked for."""
MOST_EPISODES = 200
STANDARD_ERRORS = 3
SHARE_OF_SPAN = 0.25
SHARE_OF_RANDOM = 0.1
ADVICE = (
    "Trust no result for this agent until this is explained. Check "
    "that the observations are prepared as "
    "in training (normaliser, scaling, frame stack and skip), that the environment is the same, "
    "and whether --play sample scores better."
)


@dataclass(frozen=True)
class _Verdict:
    mismatch: bool | None
    """None if the episodes cannot tell."""
    doubtful: bool
    """The mean is bad enough, though noise might explain it."""
    comparison: str
    evidence: Mapping[str, Any]


def check_replay(agent: Agent, episodes: int, seed: int, progress: Progress) -> Diagnosis:
    """Compare with the training log if one lay beside the agent, and else with random play."""
    if episodes < 0:
        raise InputError(f"replay_episodes must be zero or more, but it is {episodes}.")
    if episodes == 0:
        skipped = Outcome(CODE, "skipped", "Turned off. Leave out --replay-episodes 0 to run it.")
        return Diagnosis([], [skipped], agent.name)

    def play(player: Agent, count: int, stage: str) -> Evaluation:
        def report(_: str, done: int, total: int) -> None:
            progress(stage, done, total)

        return evaluate(player, count, seed, max_steps=EPISODE_STEPS, progress=report)

    def judge(count: int) -> tuple[Evaluation, _Verdict]:
        scores = play(agent, count, "Checking the replay")
        if agent.logged:
            return scores, _against_log(scores, agent.logged)
        return scores, _against_random(scores, play(_random(agent), count, "Playing at random"))

    scores, verdict = judge(episodes)
    # Where episodes are short, the rest of the budget tells bad luck from a bad agent.
    more = min(MOST_EPISODES, int(episodes * EPISODE_STEPS / scores.lengths.mean()) - episodes)
    if verdict.doubtful and more >= 4 * episodes:
        scores, verdict = judge(more)
    return _diagnosis(agent, scores, verdict)


def check_against_log(agent: Agent, scores: Evaluation) -> Diagnosis:
    """For whole episodes that were played anyway. Empty without a log."""
    if agent.logged is None or scores.cut.any():
        return Diagnosis([], [], agent.name)
    return _diagnosis(agent, scores, _against_log(scores, agent.logged))


def _diagnosis(agent: Agent, scores: Evaluation, verdict: _Verdict) -> Diagnosis:
    cut = f", {scores.cut.sum()} cut at {EPISODE_STEPS:,} steps" if scores.cut.any() else ""
    text = (
        f"The agent scores {scores.mean:.4g} over {len(scores.returns)} episodes "
        f"({scores.labels.play} play{cut}), {verdict.comparison}."
    )
    evidence = {"returns": scores.returns.tolist(), "mean": scores.mean, **verdict.evidence}
    if not verdict.mismatch:
        outcome = Outcome(CODE, "skipped" if verdict.mismatch is None else "passed", text, evidence)
        return Diagnosis([], [outcome], agent.name)
    finding = Finding(CODE, "warning", text, ADVICE, chart="player", evidence=evidence)
    return Diagnosis([finding], [Outcome(CODE, "fired", text, evidence)], agent.name)


def _against_log(scores: Evaluation, log: TrainingScores) -> _Verdict:
    """Only a shortfall counts: greedy play often beats a log of exploring play by far."""
    logged = min(log.recent, key=lambda each: each.mean)
    noise = logged.deviation * np.sqrt(1 / len(scores.returns) + 1 / logged.episodes)
    large = SHARE_OF_SPAN * (log.span or abs(logged.mean))
    margin, doubtful = max(STANDARD_ERRORS * noise, large), scores.mean < logged.mean - large
    evidence = {"logged_mean": float(logged.mean), "log": logged.source, "margin": float(margin)}
    reference = f"the {logged.mean:.4g} of its training log ({logged.source})"
    if scores.mean >= logged.mean - margin:
        return _Verdict(False, doubtful, f"against {reference}", evidence)
    if scores.cut.any() and logged.length > EPISODE_STEPS:
        why = f"too short to compare with {reference}; run `rlxray evaluate` for whole episodes"
        return _Verdict(None, False, why, evidence)
    return _Verdict(
        True, True, f"far below {reference}, so it is probably loaded wrongly", evidence
    )


def _against_random(scores: Evaluation, chance: Evaluation) -> _Verdict:
    # Only chance's own spread counts, or a good but erratic agent would fail.
    noise = chance.returns.std() * np.sqrt(2 / len(chance.returns))
    margin = max(STANDARD_ERRORS * noise, SHARE_OF_RANDOM * abs(chance.mean))
    evidence = {"random_mean": chance.mean, "margin": float(margin)}
    if scores.mean > chance.mean + margin:
        return _Verdict(False, False, f"against {chance.mean:.4g} for random play", evidence)
    if scores.cut.all() and chance.cut.all() and scores.mean == chance.mean:
        return _Verdict(
            None, False, "as does random play, but no episode ended within the budget", evidence
        )
    comparison = (
        f"no better than random play's {chance.mean:.4g}, "
        "so it is loaded wrongly or has not learned"
    )
    return _Verdict(True, True, comparison, evidence)


def _random(agent: Agent) -> Agent:
    """Uniform over the allowed actions, in the agent's environment."""
    space = agent.spaces[1]
    assert space is not None
    width = spaces.flatdim(space)
    masked = isinstance(agent.memory, Mapping) and "action_mask" in agent.memory

    def indifferent(module: nn.Module, observations: Any, *memory: Any) -> torch.Tensor:
        return torch.zeros(len(next(iter(named_leaves(observations).values()))), width)

    return Agent(
        nn.Identity(),
        ("mean" if isinstance(space, spaces.Box) else "logits",),
        "random",
        memory={"action_mask": agent.memory["action_mask"]} if masked else None,
        forward=indifferent,
        make_env=agent.make_env,
        play="epsilon-greedy",
        epsilon=1.0,
    )
