"""The replay check. A wrongly loaded agent gives a convincing, false picture, but plays badly."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from rlxray._internal.errors import InputError
from rlxray._internal.progress import Progress
from rlxray.agents.agent import Agent
from rlxray.diagnosis.finding import Diagnosis, Finding, Outcome
from rlxray.rollouts.evaluate import evaluate
from rlxray.rollouts.evaluation import Evaluation
from rlxray.rollouts.random_play import random_agent
from rlxray.runs.logged_scores import TrainingScores

CODE = "replay-mismatch"
EPISODE_STEPS = 4000
"""The step budget is this for each episode asked for."""
FIRST_STEPS = 1000
LEAST_RANDOM, ENOUGH_EPISODES, MOST_EPISODES = 5, 20, 200
STANDARD_ERRORS = 3
SHARE_OF_SPAN, SHARE_OF_GAIN = 0.25, 0.5
"""A shortfall is large at this share of the training's range, or of its gain over random play."""
_TOO_FEW = "these episodes are too few to tell; `rlxray evaluate --episodes 50` plays more"
SHARE_OF_RANDOM = 0.1
ADVICE = (
    "Trust no result for this agent until this is explained. Check "
    "that the observations are prepared as "
    "in training (normaliser, scaling, frame stack and skip), that the environment is the same, "
    "and whether --play sample scores better."
)


@dataclass(frozen=True)
class _Verdict:
    status: Literal["fired", "passed", "skipped"]
    """Skipped means that the episodes cannot tell."""
    comparison: str
    evidence: Mapping[str, Any]


def check_replay(agent: Agent, episodes: int, seed: int, progress: Progress) -> Diagnosis:
    """Compare with random play, and with the training log if one lay beside the agent."""
    if episodes < 0:
        raise InputError(f"replay_episodes must be zero or more, but it is {episodes}.")
    if episodes == 0:
        skipped = Outcome(CODE, "skipped", "Turned off. Leave out --replay-episodes 0 to run it.")
        return Diagnosis([], [skipped], agent.name, agent.identity)

    def judge(count: int, steps: int = EPISODE_STEPS) -> tuple[Evaluation, _Verdict]:
        scores = _play(agent, count, seed, steps, "Checking the replay", progress)
        chance = _random_play(agent, max(count, LEAST_RANDOM), seed, steps, progress)
        return scores, _judged(scores, chance, agent.logged)

    # A log needs whole episodes, but a lead over random play mostly shows long before their end.
    scores, verdict = judge(episodes, EPISODE_STEPS if agent.logged else FIRST_STEPS)
    if verdict.status != "passed" and scores.cut.any() and not agent.logged:
        scores, verdict = judge(episodes)
    # Where episodes are short, the rest of the budget tells bad luck from a bad agent.
    more = min(MOST_EPISODES, int(episodes * EPISODE_STEPS / scores.lengths.mean()) - episodes)
    if verdict.status != "passed" and more >= 2 * episodes:
        scores, verdict = judge(more)
    return _diagnosis(agent, scores, verdict)


def check_scores(agent: Agent, scores: Evaluation, seed: int, progress: Progress) -> Diagnosis:
    """The same check, on episodes that were played anyway."""
    longest = int(scores.lengths.max())
    steps = longest if scores.cut.any() else max(longest, EPISODE_STEPS)
    count = int(np.clip(len(scores.returns), LEAST_RANDOM, 2 * LEAST_RANDOM))
    verdict = _judged(scores, _random_play(agent, count, seed, steps, progress), agent.logged)
    # A few random episodes are noisy, and may hide a lead that as many would show.
    if verdict.status != "passed" and (more := min(len(scores.returns), MOST_EPISODES)) > count:
        verdict = _judged(scores, _random_play(agent, more, seed, steps, progress), agent.logged)
    return _diagnosis(agent, scores, verdict)


def _play(
    agent: Agent, count: int, seed: int, steps: int, stage: str, progress: Progress
) -> Evaluation:
    def report(_: str, done: int, total: int) -> None:
        progress(stage, done, total)

    return evaluate(agent, count, seed, max_steps=steps, progress=report)


def _random_play(agent: Agent, count: int, seed: int, steps: int, progress: Progress) -> Evaluation:
    return _play(random_agent(agent), count, seed, steps, "Playing at random", progress)


def _diagnosis(agent: Agent, scores: Evaluation, verdict: _Verdict) -> Diagnosis:
    cut = f", {scores.cut.sum()} cut at {scores.lengths.max():,} steps" if scores.cut.any() else ""
    text = (
        f"The agent scores {scores.mean:.4g} over {len(scores.returns)} episodes "
        f"({scores.labels.play} play{cut}), {verdict.comparison}."
    )
    evidence = {"returns": scores.returns.tolist(), "mean": scores.mean, **verdict.evidence}
    finding = Finding(CODE, "warning", text, ADVICE, chart="player", evidence=evidence)
    outcome = Outcome(CODE, verdict.status, text, evidence)
    return Diagnosis([finding] * (verdict.status == "fired"), [outcome], agent.name, agent.identity)


def _judged(scores: Evaluation, chance: Evaluation, log: TrainingScores | None) -> _Verdict:
    random = _against_random(scores, chance)
    if log is None:
        return random
    logged = _against_log(scores, chance, log)
    evidence = {**random.evidence, **logged.evidence}
    if random.status == "passed":
        return replace(logged, evidence=evidence)
    if logged.status == "fired":
        also = f". That is no better than random play's {chance.mean:.4g}"
        return _Verdict("fired", logged.comparison + also * (random.status == "fired"), evidence)
    learned = evidence["logged_mean"] > chance.mean + random.evidence["margin"]
    if learned and logged.status == "passed":  # Chance's own spread hid the lead.
        return replace(logged, evidence=evidence)
    if random.status == "fired" and not learned:
        comparison = (
            f"no better than random play's {chance.mean:.4g}. Its training log shows only "
            f"{evidence['logged_mean']:.4g} too, so it had not learned when it was saved"
        )
        return _Verdict("fired", comparison, evidence)
    return replace(random, evidence=evidence)


def _against_log(scores: Evaluation, chance: Evaluation, log: TrainingScores) -> _Verdict:
    """Only a shortfall counts: greedy play often beats a log of exploring play by far."""
    logged, count = min(log.recent, key=lambda each: each.mean), len(scores.returns)
    spread = scores.returns.std(ddof=1) if count >= LEAST_RANDOM else logged.deviation
    noise = np.sqrt(spread**2 / count + logged.deviation**2 / logged.episodes)
    large = SHARE_OF_SPAN * (log.span or abs(logged.mean))
    if logged.mean > chance.mean:
        large = min(large, SHARE_OF_GAIN * (logged.mean - chance.mean))
    shortfall, margin = logged.mean - scores.mean, max(STANDARD_ERRORS * noise, large)
    evidence = {"logged_mean": float(logged.mean), "log": logged.source, "margin": float(margin)}
    reference = f"the {logged.mean:.4g} of its training log ({logged.source})"
    if shortfall <= large:
        return _Verdict("passed", f"against {reference}", evidence)
    if scores.cut.any() and 2 * logged.length > scores.lengths.max():
        why = f"too short to compare with {reference}; `rlxray evaluate` plays whole episodes"
        return _Verdict("skipped", why, evidence)
    if shortfall <= margin:
        return _Verdict("skipped", f"well below {reference}, but {_TOO_FEW}", evidence)
    return _Verdict("fired", f"far below {reference}, so it is probably loaded wrongly", evidence)


def _against_random(scores: Evaluation, chance: Evaluation) -> _Verdict:
    # Only chance's own spread counts, or a good but erratic agent would fail.
    noise = chance.returns.std() * np.sqrt(1 / len(scores.returns) + 1 / len(chance.returns))
    clear = SHARE_OF_RANDOM * abs(chance.mean)
    lead, margin = scores.mean - chance.mean, max(STANDARD_ERRORS * noise, clear)
    evidence = {"random_mean": chance.mean, "margin": float(margin)}
    reference = f"against {chance.mean:.4g} for random play"
    if lead > margin:
        return _Verdict("passed", reference, evidence)
    if scores.cut.all() and chance.cut.all() and lead == 0:
        return _Verdict("skipped", "as does random play, but no episode ended in time", evidence)
    if lead > max(clear, noise) and len(scores.returns) < ENOUGH_EPISODES:
        return _Verdict("skipped", f"{reference}, but {_TOO_FEW}", evidence)
    comparison = (
        f"{'not clearly' if lead > noise else 'no'} better than random play's {chance.mean:.4g}, "
        "so it is loaded wrongly or has not learned"
    )
    return _Verdict("fired", comparison, evidence)
