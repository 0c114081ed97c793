"""What tags mean: first as their library uses them, and then by their usual names."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from rlxray.runs.trainers.libraries import trainer_of
from rlxray.runs.trainers.return_candidates import clear_return
from rlxray.runs.trainers.trainer import NEVER, matching

_ANY = r"(.*/)?"
_EVALUATION = re.compile(r"(?<![a-z])(eval[a-z]*|test(s|ing)?|val(id|idation)?)(?![a-z])")
_WORLD_MODEL = re.compile(
    r"(?i)prior|posterior|recon|decoder|vae|world|dyn_|(image|obs.*|model)_loss"
)
USUAL_NAMES: dict[str, tuple[str, ...]] = {
    "return": (
        _ANY + r"rollout/ep_rew_mean",
        _ANY + r"episodic_return",
        _ANY + r"episode_(return|reward)_mean",
    ),
    "length": (_ANY + r"(ep_len_mean|episodic_length|episode_len_mean|episode_length)",),
    "evaluation": (r"eval/mean_reward", r"eval.*/episode_(return|reward)_mean"),
    "success": (_ANY + r"success_rate", _ANY + r"(is_)?success"),
    "rating": (_ANY + "elo",),
    # SB3 logs minus the entropy. A leading "-" flips the sign.
    "entropy": (
        "-" + _ANY + r"train/entropy_loss",
        r"(?!policy/)" + _ANY + r"(policy_)?entropy",
        r"policy/entropy",
    ),
    "std": (r"(policy|train)/std", _ANY + r"(action|policy|noise)_std"),
    "kl": (
        _ANY + r"approx_?kl(_.*mean)?|kl_approx",
        _ANY + r"(kl|mean_kl_loss|kl_divergence(_loss)?)",
    ),
    "clip_fraction": (_ANY + r"(clip_fraction|clipfrac)(_mean)?",),
    "explained_variance": (_ANY + r"(explained_variance|vf_explained_var)",),
    "value_loss": (_ANY + r"(value_loss|vf_loss|critic_loss|qf_loss|td_loss|v_loss)",),
    "policy_loss": (_ANY + r"(policy_gradient_loss|policy_loss|pg_loss|actor_loss)",),
    "loss": (_ANY + r"(total_)?loss",),
    "value": (r"policy/value_peak", _ANY + r"(q_values|qf1_values|mean_q|max_q)"),
    "gradient_norm": (r"gradient/norm", _ANY + r"(grad(ient)?_g?norm|.*_global_norm)"),
    "entropy_weight": (r"train/ent_coef", r"losses/alpha"),
    "epsilon": (_ANY + r"(exploration_rate|epsilon)",),
    "learning_rate": (_ANY + r"(learning_rate|cur_lr|lr)",),
    "step_count": (),
}
"""Every meaning. The first pattern that matches a tag wins; case, spaces and dashes are ignored."""


class TagMatch(NamedTuple):
    tag: str
    sign: int


@lru_cache(maxsize=1 << 14)
def names_evaluation(name: str) -> bool:
    """For a tag, a file or a folder, such as `eval/return` or `test.monitor.csv`."""
    return bool(_EVALUATION.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def find_tag(meaning: str, tags: Sequence[str]) -> TagMatch | None:
    return _find_tag(meaning, tuple(tags))


def find_tags(tags: Sequence[str]) -> Mapping[str, TagMatch]:
    found = {meaning: find_tag(meaning, tags) for meaning in USUAL_NAMES}
    return {meaning: match for meaning, match in found.items() if match}


@lru_cache(maxsize=512)
def _find_tag(meaning: str, tags: tuple[str, ...]) -> TagMatch | None:
    """A training's own tag comes before an evaluation's."""
    tests = [tag for tag in tags if names_evaluation(tag.rpartition(" - ")[2])]
    own = [tag for tag in tags if not names_evaluation(tag.rpartition(" - ")[2])]
    patterns = _trainer_of(tags).tags.get(meaning, ())
    if patterns == NEVER:
        return None
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        plain = pattern.removeprefix("-")
        # An evaluation's copy of a tag is no return, unless the pattern asks for just that.
        allowed = tags if meaning != "return" or "eval" in plain.lower() else own
        if found := matching(plain, own) or matching(plain, allowed):
            return TagMatch(found[0], 1 if plain == pattern else -1)

    usual = USUAL_NAMES[meaning]
    if meaning == "kl" and (patterns or any(map(_WORLD_MODEL.search, tags))):
        usual = usual[:1]  # A bare "kl" is then to a world model's prior, or to a reference model.
    for some in {"return": [own], "evaluation": [tests]}.get(meaning, [own, tests]):
        for pattern in usual:
            matches = re.compile(pattern.removeprefix("-")).fullmatch
            if tag := next((tag for tag in some if matches(_spelled(tag))), None):
                return TagMatch(tag, -1 if pattern.startswith("-") else 1)
    # Where a library's own return is missing, as before the first episode ends, nothing stands in.
    if meaning in ("return", "evaluation") and not patterns:
        tag = clear_return(own) if meaning == "return" else clear_return(tests, _EVALUATION)
        return TagMatch(tag, 1) if tag else None
    return None


_trainer_of = lru_cache(maxsize=64)(trainer_of)


@lru_cache(maxsize=1 << 14)
def _spelled(tag: str) -> str:
    return re.sub(r"[ -]+", "_", tag.rpartition(" - ")[2].strip().lower())
