"""The checks of a run. A new one is one function, and one line here."""

from rlxray.diagnosis.check import Check
from rlxray.diagnosis.checks import (
    accidents,
    critic,
    environment,
    misleading_reward,
    network,
    policy,
    reward,
    scale,
)
from rlxray.diagnosis.evidence import Evidence

CHECKS: list[Check[Evidence]] = [
    accidents.crash,
    network.non_finite,
    misleading_reward.misleading_reward,
    reward.no_learning,
    reward.no_updates,
    reward.task_not_solved,
    reward.performance_collapse,
    reward.unstable_training,
    accidents.reward_spike,
    accidents.lost_on_resume,
    policy.entropy_collapse,
    policy.growing_std,
    policy.updates_too_large,
    critic.critic_not_learning,
    scale.bad_scale,
    critic.value_divergence,
    network.vanishing_gradients,
    network.exploding_gradients,
    network.dormant_units,
    network.rank_collapse,
    policy.poor_exploration,
    policy.action_saturation,
    environment.timeout_as_terminal,
    environment.action_scale,
    environment.quitting_pays,
    environment.dominant_term,
]
