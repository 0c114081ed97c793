"""The checks of a run. A new one is one function, and one line here."""

from rlxray.diagnosis.check import Check
from rlxray.diagnosis.checks import accidents, critic, misleading_reward, network, policy, reward

CHECKS: list[Check] = [
    accidents.crash,
    network.non_finite,
    misleading_reward.misleading_reward,
    reward.no_learning,
    reward.performance_collapse,
    reward.unstable_training,
    accidents.reward_spike,
    policy.entropy_collapse,
    policy.growing_std,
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
