"""The checks of a run. A new one is one function, and one line here."""

from rlxray.diagnosis.check import Check
from rlxray.diagnosis.checks import critic, network, policy, reward

CHECKS: list[Check] = [
    network.non_finite,
    reward.misleading_reward,
    reward.no_learning,
    reward.performance_collapse,
    policy.entropy_collapse,
    policy.updates_too_large,
    critic.critic_not_learning,
    critic.bad_scale,
    critic.value_divergence,
    network.vanishing_gradients,
    network.exploding_gradients,
    network.dormant_units,
    network.rank_collapse,
    policy.poor_exploration,
    policy.action_saturation,
    reward.timeout_as_terminal,
]
