"""Checks on what the reward pays a policy that does not try."""

import numpy as np

from rlxray._internal.trees import Array
from rlxray.diagnosis.audit.experiments import Experiments
from rlxray.diagnosis.audit.policies import RANDOM, Policy
from rlxray.diagnosis.audit.trial import Trial
from rlxray.diagnosis.check import CheckResult, Passed, check, problem
from rlxray.diagnosis.env_faults import ADVICE, dominant_penalty
from rlxray.diagnosis.evidence import NoData
from rlxray.diagnosis.finding import Finding
from rlxray.envs.step_info import is_failure

FEW, FEWEST_EPISODES, SHORTEST_WAY = 5, 10, 3
BONUS = 3
MOSTLY, AVOIDED = 0.9, 0.2
ACTION_COST = "the cost of acting"


@check("quitting-pays", order=50)
def quitting_pays(lab: Experiments) -> CheckResult:
    """Whether ending the episode in a failure scores better than going on."""
    steps, episodes = lab.steps, lab.episodes()
    living = steps.endings == ""
    by_policy = {p: steps.rewards[living & lab.rows_of(p)] for p in lab.policies}
    best_step = max((np.mean(paid) for paid in by_policy.values() if len(paid)), default=0)
    if not (best_step < 0 and np.mean(steps.rewards[living] < 0) > 0.7):
        return Passed("A trivial policy can stay alive at no cost.")
    if len(episodes.lengths) < FEWEST_EPISODES:
        raise NoData("It needs ten whole episodes.")
    failed, goal = episodes.failed()
    early = ~episodes.timed_out
    if not (early & ~goal).any():
        return Passed("Episodes ended only at the time limit, or at a goal.")
    if not failed.any():
        # What nearly every trivial policy reaches is no goal.
        if np.mean([np.mean(~lab.episodes(p).timed_out) > 0.5 for p in lab.policies]) < 0.75:
            raise NoData("Nothing tells whether an early end is a failure. Set info['is_success'].")
        failed = early
    horizon = lab.env.time_limit or max(map(len, lab.played))
    quits = episodes.take(failed)
    quick = quits.take(quits.lengths <= np.median(quits.lengths))
    staying, quitting = float(best_step * horizon), float(quick.returns.mean())
    if len(quits.lengths) < 5 or not staying < 2 * min(quitting, 0):
        return Passed(f"Failing scores {quitting:.3g}, and staying alive about {staying:.3g}.")
    first = [t for t in lab.played if t.ending][np.flatnonzero(failed)[quits.returns.argmax()]]
    return problem(
        "warning",
        f"{first.how}, the episode fails{quits.commonest_ending()} after {len(first):,} steps and "
        f"scores {first.rewards.sum():.3g}. Each step costs {-best_step:.3g} or more, so "
        f"{horizon:,} steps of trying would score {staying:.3g}. An agent that has not yet found "
        "the goal learns to fail quickly.",
        ADVICE["quitting-pays"],
        chart="returns",
        evidence={"quitting": quitting, "staying": staying, **first.experiment()},
    )


@check("misleading-reward", order=48)
def misleading_reward(lab: Experiments) -> CheckResult:
    """Whether failing, or doing nothing, is paid better than reaching the goal."""
    whole = [trial for trial in lab.played if trial.ending]
    said = [is_failure(t.ending) if t.success is None else not t.success for t in whole]
    won = [trial for trial, failed in zip(whole, said, strict=True) if failed is False]
    lost = [trial for trial, failed in zip(whole, said, strict=True) if failed]
    if not (won or lost):
        raise NoData("Nothing tells a success from a failure. Set info['is_success'].")
    crashes = [trial for trial in lost if trial.terminated]
    usual = np.abs(lab.steps.rewards[lab.steps.endings == ""])
    if len(crashes) >= FEW and len(usual):
        paid = np.quantile([trial.rewards[-1] for trial in crashes], 0.25, method="lower")
        # A task may pay for all of its work at the end, and still fall short of success.
        named = all(is_failure(trial.ending) for trial in crashes)
        prize = min((trial.rewards[-1] for trial in won), default=np.inf)
        if paid > BONUS * np.quantile(usual, 0.99) and paid > 0 and (named or paid > prize):
            return problem(
                "warning",
                f"{crashes[0].how}, the episode fails ({crashes[0].ending}), and its last step "
                f"pays {crashes[0].rewards[-1]:.3g}. Most failures pay {paid:.3g} or more.",
                "Check the sign of the reward for failing.",
                chart="returns",
                evidence={"paid": float(paid), **crashes[0].experiment()},
            )
    best = max((trial.rewards.sum() for trial in won), default=np.inf)
    for policy in lab.policies if len(won) >= FEW else ():
        own = [trial for trial in whole if trial.order.policy == policy]
        idle = [trial for trial in own if not trial.terminated and trial.success == 0]
        if (
            policy.constant
            and len(idle) > MOSTLY * len(own)
            and min(t.rewards.sum() for t in idle) > best
        ):
            return problem(
                "warning",
                f"{idle[0].how}, the episode runs out of time without success, and scores "
                f"{idle[0].rewards.sum():.3g}. The best of {len(won):,} successes scores "
                f"{best:.3g}. So an agent learns to avoid the goal.",
                "Make the goal pay more than an episode of the other terms, and check their signs.",
                chart="returns",
                evidence={"best_success": float(best), **idle[0].experiment()},
            )
    return _progress_costs(won, lost) or Passed(
        "No trivial policy was seen to earn more by failing."
    )


def _progress_costs(won: list[Trial], lost: list[Trial]) -> Finding | None:
    """Whether the way to the goal costs reward, while other ways earn more than the goal pays."""
    won, lost = (
        [trial for trial in trials if len(trial) > SHORTEST_WAY and not trial.order.policy.constant]
        for trials in (won, lost)
    )
    if min(len(won), len(lost)) < FEWEST_EPISODES:
        return None
    on_the_way, astray = (np.array([t.rewards[:-1].sum() for t in each]) for each in (won, lost))
    usual = float(np.median([trial.rewards.sum() for trial in won]))
    richer = [trial for trial in lost if trial.rewards.sum() > usual]
    if np.mean(on_the_way < 0) < MOSTLY or np.mean(astray > 0) < 0.5 or len(richer) < FEW:
        return None
    best = max(richer, key=lambda trial: trial.rewards.sum())
    return problem(
        "warning",
        f"Approaching the goal costs reward. Before their last step, {len(won):,} successes earned "
        f"{on_the_way.mean():.3g} on average, and {len(lost):,} failures {astray.mean():.3g}. "
        f"{best.how}, the episode fails and scores {best.rewards.sum():.3g}, where a success "
        f"usually scores {usual:.3g}.",
        "Check the sign of the reward for progress: it should be the old distance less the new.",
        chart="returns",
        evidence={"usual_success": usual, **best.experiment()},
    )


@check("dominant-term", order=45)
def dominant_term(lab: Experiments) -> CheckResult:
    """Whether one penalty outweighs the rest, so that doing nothing beats trying."""
    trying = lab.rows_of(RANDOM)
    terms = lab.terms.values or _action_cost(lab, trying)
    if not terms:
        raise NoData(
            "It needs the reward's terms. Put each in `info`, as in info['reward_energy']."
        )
    found = dominant_penalty({name: values[trying] for name, values in terms.items()})
    if not found:
        return Passed("No penalty outweighs the rest of the reward.")
    name, size, others = found

    def mean(values: Array, policy: Policy) -> float:
        return float(np.nanmean(values[lab.rows_of(policy)]))

    idle = [p for p in lab.policies if p.constant and -mean(terms[name], p) < AVOIDED * size]
    best = max(idle, key=lambda policy: mean(lab.steps.rewards, policy), default=None)
    if best is None or mean(lab.steps.rewards, best) <= mean(lab.steps.rewards, RANDOM):
        return Passed(f"{name} is the largest term, but doing nothing does not avoid it.")
    # Until the task has paid once, nothing shows that the penalty is too large for it.
    unseen = others < 1e-6 * size
    rest = "never varies" if unseen else f"is about {others:.3g} in size"
    return problem(
        "info" if unseen else "warning",
        f"With random actions, {name if name == ACTION_COST else f'`{name}`'} subtracts {size:.3g} "
        f"a step, and the rest of the reward {rest}"
        f". A step pays {mean(lab.steps.rewards, RANDOM):.3g} with random actions, and "
        f"{mean(lab.steps.rewards, best):.3g} with {best.name}. So an agent learns to do nothing.",
        ADVICE["dominant-term"],
        chart="terms" if lab.terms.values else "returns",
        evidence={"term": name, "size": size, "others": others},
    )


def _action_cost(lab: Experiments, rows: Array) -> dict[str, Array]:
    """Without terms in `info`: the part of the reward that the size of the action explains."""
    steps, box = lab.steps, ~lab.env.actions.discrete
    rows = rows & np.isfinite(steps.rewards) & (steps.endings == "")
    if not box.any() or rows.sum() < 20 * box.sum():
        return {}
    actions = steps.actions[:, box]
    change = np.diff(actions, axis=0, prepend=actions[:1])
    change[1:][np.diff(steps.trial) != 0] = 0
    sizes = np.column_stack(
        [np.abs(actions), actions**2, np.linalg.norm(actions, axis=1), np.abs(change), change**2]
    )
    columns = np.column_stack([sizes, np.ones(len(sizes))])
    *weights, level = np.linalg.lstsq(columns[rows], steps.rewards[rows])[0]
    cost = sizes @ weights
    rest = steps.rewards - cost - level
    return {ACTION_COST: np.minimum(cost, 0), "other": np.where(np.abs(rest) > 1e-6, rest, 0)}


@check("sparse-reward", order=320, shows_health=False)
def sparse_reward(lab: Experiments) -> CheckResult:
    """Whether no trivial policy ever changes the return."""
    rewards, returns = lab.steps.rewards, lab.episodes().returns
    if np.ptp(rewards) != 0 or (rewards[0] and len(set(returns.tolist())) > 1):
        return Passed(f"A step's reward ranged from {rewards.min():.3g} to {rewards.max():.3g}.")
    return problem(
        "info",
        f"All of {len(rewards):,} steps of trivial policies paid {rewards[0]:.3g}, so nothing told "
        "a good episode from a bad one. An agent has nothing to learn from until it finds more.",
        "Reward progress, as a difference of potentials. Or start some episodes near the goal.",
        chart="returns",
        evidence={"steps": len(rewards), "reward": float(rewards[0])},
    )
