"""What trainers' tags mean. The first pattern that matches a tag wins; case is ignored."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

_ANY = r"(.*/)?"
_RETURN = (
    r"((mean|avg|average|total|ep|episode|episodic|train)_)*(rew|reward|return|score)s?"
    r"(_(mean|avg))?"
)
_EVALUATION = r"(?<![a-z])(eval[a-z]*|test(s|ing)?|val(id|idation)?)(?![a-z])"
MEANINGS: dict[str, tuple[str, ...]] = {
    "return": (
        _ANY + r"rollout/ep_rew_mean",
        _ANY + r"episodic_return",
        _ANY + r"episode_(return|reward)_mean",
        r"(?!.*(steps|hparams)/)" + _ANY + _RETURN + r"(/train(ing)?)?",
    ),
    "length": (_ANY + r"(ep_len_mean|episodic_length|episode_len_mean|episode_length)",),
    "evaluation": (
        r"eval/mean_reward",
        r".*(eval|test).*(reward|return|score)s?(_mean)?",
        _ANY + rf"{_EVALUATION}/(.*/)?{_RETURN}",
        _ANY + rf"{_RETURN}/{_EVALUATION}",
    ),
    "success": (_ANY + r"success_rate", _ANY + r"(is_)?success"),
    # SB3 logs minus the entropy. A leading "-" flips the sign.
    "entropy": (
        "-" + _ANY + r"train/entropy_loss",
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


class TagMatch(NamedTuple):
    tag: str
    sign: int


@lru_cache(maxsize=1 << 14)
def names_evaluation(name: str) -> bool:
    """For a tag, a file or a folder, such as `eval/return` or `test.monitor.csv`."""
    return bool(re.search(_EVALUATION, name.lower()))


def find_tag(meaning: str, tags: Sequence[str]) -> TagMatch | None:
    """A training's own tag comes before an evaluation's, which is never its return."""
    spelled = {tag: _spelled(tag) for tag in tags}
    tests = {tag: plain for tag, plain in spelled.items() if names_evaluation(plain)}
    own = {tag: plain for tag, plain in spelled.items() if tag not in tests}
    for some in {"return": [own], "evaluation": [spelled]}.get(meaning, [own, tests]):
        for pattern in MEANINGS[meaning]:
            matches = re.compile(pattern.removeprefix("-")).fullmatch
            if tag := next((tag for tag, plain in some.items() if matches(plain)), None):
                return TagMatch(tag, -1 if pattern.startswith("-") else 1)
    return None


@lru_cache(maxsize=1 << 14)
def _spelled(tag: str) -> str:
    return re.sub(r"[ -]+", "_", tag.rpartition(" - ")[2].strip().lower())
