"""`find_failures`: how often an agent fails, how those episodes end, and when it happens."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import fields, replace

import numpy as np

from rlxray._internal.errors import InputError, blaming, require_positive
from rlxray._internal.progress import Progress, silent
from rlxray._internal.trees import Array, map_leaves, stack
from rlxray._internal.wording import listed
from rlxray.agents.agent import Agent
from rlxray.agents.features import Features
from rlxray.agents.output_checks import require_agent
from rlxray.envs.step_info import NUMBER, ending_of
from rlxray.robustness import failure_rules
from rlxray.robustness.failure_criteria import Criterion, criterion_for
from rlxray.robustness.failure_films import chosen_films, filmed
from rlxray.robustness.failures import NO_RULE, Failures, PlayedEpisode
from rlxray.rollouts.evaluate import evaluation_of, play_episodes
from rlxray.rollouts.evaluation import Evaluation
from rlxray.rollouts.random_play import random_return
from rlxray.rollouts.runner import MAX_EPISODE_STEPS, Episode, check_seed

PARALLEL, NAMED_FEATURES = 64, 2
TOO_FEW = "A rule for when it fails needs 5 failures and 5 other episodes. Play more episodes."


def find_failures(
    agent: Agent,
    episodes: int = 300,
    seed: int = 0,
    *,
    failed: Callable[[PlayedEpisode], bool] | None = None,
    film: bool = True,
    max_steps: int = MAX_EPISODE_STEPS,
    progress: Progress = silent,
) -> Failures:
    """Play many episodes, and find how often the agent fails, how it fails, and when.

    A small decision tree looks for a rule from the first observation to failure. The rule is kept
    only if as many episodes with fresh seeds confirm it.

    Args:
        agent: The agent, from `wrap` or `load_agent`. It needs an environment.
        episodes: The number of episodes to play.
        seed: Episode k is reset with `seed + k`.
        failed: A function that says whether an episode failed. The episode has `.score`, `.length`,
            `.ending`, `.last_reward`, `.info`, `.first_observation` and `.last_observation`. By
            default `info["is_success"]` decides, or else a bad ending or a return far below the
            rest.
        film: Whether to film the worst episodes and a typical one.
        max_steps: The number of steps after which an episode is cut short.
        progress: Called as `progress(stage, done, total)` while the work goes on.

    Returns:
        `Failures`, which `write_report` can show.

    Examples:
        >>> net = torch.nn.Linear(4, 2, bias=False)  # It pushes the way that the pole falls.
        >>> net.weight.data = torch.tensor([[0.0, 0, 0, 0], [0, 0, 1, 1]])
        >>> agent = rlxray.wrap(net, "q", make_env="CartPole-v1")
        >>> rlxray.find_failures(agent, episodes=5, max_steps=50, film=False).seeds
        []
    """
    require_agent(agent)
    require_positive(episodes=episodes, max_steps=max_steps)
    check_seed(seed)

    def play(first: int, stage: str) -> tuple[Evaluation, list[PlayedEpisode]]:
        labels, results = play_episodes(
            agent,
            range(first, first + episodes),
            PARALLEL,
            max_steps,
            lambda done: progress(stage, done, episodes),
            actuate=_keep_actions,
            summarise=_summary,
        )
        return evaluation_of(results, labels), [each.scratch for each in results]

    def judged(some: Sequence[PlayedEpisode]) -> Array:
        usage = f"It takes an episode, which has {listed([f.name for f in fields(PlayedEpisode)])}."
        with blaming("The function `failed` raised an error", usage):
            said = [criterion.failed(each) for each in some]
            verdicts = np.array(list(map(bool, said)))
        if all(each is None for each in said):
            raise InputError("The function `failed` gave None each time. Return True or False.")
        return verdicts

    scores, played = play(seed, "Looking for failures")
    criterion = (
        Criterion("what your function calls one", failed)
        if failed
        else criterion_for(played, lambda: random_return(agent, seed, max_steps))
    )
    bad, features = judged(played), Features.of(stack([played[0].first_observation]), scores.labels)

    def table(observations: Sequence[object]) -> Array:
        return features.table(stack(observations))

    def endings(rows: Array) -> dict[str, int]:
        return dict(Counter(played[k].ending for k in np.flatnonzero(rows)).most_common())

    firsts = table([each.first_observation for each in played])
    found = Failures(
        [each.seed for each, fails in zip(played, bad, strict=True) if fails],
        criterion.words,
        endings(bad),
        endings(~bad),
        _last_state(played, bad, features),
        None,
        [],
        None,
        scores,
        bad,
        chosen_films(played, bad),
    )
    if regions := failure_rules.suspect_regions(firsts, bad):
        fresh = play(seed + episodes, "Testing a rule on fresh seeds")[1]
        starts, fresh_bad = table([each.first_observation for each in fresh]), judged(fresh)
        if regions := failure_rules.confirmed(regions, starts, fresh_bad):
            holds = np.any([failure_rules.inside(region, starts) for region in regions], axis=0)
            named = {features.names[b.column]: firsts[:, b.column] for r in regions for b in r}
            found = replace(
                found,
                rule=failure_rules.worded(regions, features.names, starts),
                features=list(named),
                starts=named,
                rule_episodes=(int(holds.sum()), int((~holds).sum())),
                rule_rates=(
                    float(fresh_bad[holds].mean()),
                    float(fresh_bad[~holds].sum() / max(1, (~holds).sum())),
                ),
            )
    if found.seeds and features.names and not found.rule:
        enough = min(bad.sum(), (~bad).sum()) >= failure_rules.FEWEST_FAILURES
        found = replace(found, notes=(NO_RULE if enough else TOO_FEW,))
    return filmed(agent, found) if film else found


def _keep_actions(actions: Array, episodes: Sequence[Episode]) -> Array:
    for action, episode in zip(actions.copy(), episodes, strict=True):
        if not episode.length:
            episode.scratch = []
        episode.scratch.append(action)
    return actions


def _summary(episode: Episode) -> PlayedEpisode:
    info = {str(k): v for k, v in episode.info.items() if isinstance(v, (*NUMBER, str))}
    # A flag that went up with the last step says what ended the episode.
    before = {} if episode.earlier_info is episode.info else episode.earlier_info
    raised = {key: 1.0 for key in info if not np.any(before.get(key))}
    return PlayedEpisode(
        episode.seed,
        episode.score,
        episode.length,
        ending_of(episode.info, episode.terminated, raised),
        episode.reward,
        episode.start,
        map_leaves(np.array, episode.observation),
        info,
        np.array(episode.scratch),
    )


def _last_state(played: Sequence[PlayedEpisode], failed: Array, features: Features) -> str:
    """The features on which the worst episode ends outside the range of nearly all good ones."""
    if not (features.names and failed.any()) or (~failed).sum() < failure_rules.FEWEST_FAILURES:
        return ""
    firsts = features.table(stack([each.first_observation for each in played]))
    lasts = features.table(stack([each.last_observation for each in played]))
    worst = lasts[np.where(failed, [each.score for each in played], np.inf).argmin()]
    low, usual, high = np.quantile(lasts[~failed], [0.05, 0.5, 0.95], axis=0)
    beyond = np.maximum(low - worst, worst - high) / np.r_[firsts, lasts].std(0).clip(1e-6)
    odd = [k for k in np.argsort(-beyond)[:NAMED_FEATURES] if beyond[k] > 1]
    return listed(
        [f"`{features.names[k]}` at {worst[k]:.3g} (usually {usual[k]:z.3g})" for k in odd]
    )
