"""What trainers' tags mean. The first pattern that matches a tag wins; case is ignored."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_ANY = r"(.*/)?"
MEANINGS: dict[str, tuple[str, ...]] = {
    "return": (
        r"rollout/ep_rew_mean",
        _ANY + r"episodic_return",
        r"(?!.*evaluation)" + _ANY + r"episode_(return|reward)_mean",
        r"(?!.*(eval|test|steps/))"
        + _ANY
        + r"((mean|avg|average|total|ep|episode|episodic|train)_)*"
        r"(rew|reward|return|score)s?(_(mean|avg))?",
    ),
    "length": (_ANY + r"(ep_len_mean|episodic_length|episode_len_mean|episode_length)",),
    "evaluation": (
        r"eval/mean_reward",
        r".*(eval|test).*(reward|return|score)s?(_mean)?",
    ),
    "success": (_ANY + r"success_rate", _ANY + r"(is_)?success"),
    # SB3 logs minus the entropy. A leading "-" flips the sign.
    "entropy": (
        r"-train/entropy_loss",
        r"(?!policy/)" + _ANY + r"(policy_)?entropy",
        r"policy/entropy",
    ),
    "kl": (_ANY + r"approx_kl", _ANY + r"(kl|mean_kl_loss|kl_divergence(_loss)?)"),
    "clip_fraction": (_ANY + r"(clip_fraction|clipfrac)",),
    "explained_variance": (_ANY + r"(explained_variance|vf_explained_var)",),
    "value_loss": (_ANY + r"(value_loss|vf_loss|critic_loss|qf_loss|td_loss|v_loss)",),
    "policy_loss": (_ANY + r"(policy_gradient_loss|policy_loss|pg_loss|actor_loss)",),
    "loss": (_ANY + r"(total_)?loss",),
    "value": (r"policy/value_peak", _ANY + r"(q_values|qf1_values|mean_q|max_q)"),
    "gradient_norm": (r"gradient/norm", _ANY + r"(grad(ient)?_g?norm|.*_global_norm)"),
    "entropy_weight": (r"train/ent_coef", r"losses/alpha"),
    "epsilon": (_ANY + r"(exploration_rate|epsilon)",),
    "learning_rate": (_ANY + r"(learning_rate|cur_lr|lr)",),
}


class Found(NamedTuple):
    tag: str
    sign: int


def find_tag(meaning: str, tags: Sequence[str]) -> Found | None:
    spelled = [re.sub(r"[ -]+", "_", tag.rpartition(" - ")[2].strip().lower()) for tag in tags]
    for pattern in MEANINGS[meaning]:
        for tag, plain in zip(tags, spelled, strict=True):
            if re.fullmatch(pattern.removeprefix("-"), plain):
                return Found(tag, -1 if pattern.startswith("-") else 1)
    return None
