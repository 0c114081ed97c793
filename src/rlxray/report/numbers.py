"""The fields of `--json`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rlxray.agents.results import Evaluation, Labels
from rlxray.analysis.comparison import compare
from rlxray.analysis.overview import analyse
from rlxray.diagnosis.finding import Diagnosis
from rlxray.explain.explanation import Explanation, Stage
from rlxray.privacy import shareable
from rlxray.runs.run import Run
from rlxray.saliency.maps import AttentionMaps
from rlxray.stability.directions import UnstableDirections, quotients
from rlxray.trust.results import Hidden, Trust


def evaluation_numbers(scores: Evaluation) -> dict[str, Any]:
    return {
        **_context(scores.labels),
        "returns": scores.returns,
        "mean": scores.mean,
        "standard_error": scores.standard_error,
        "lengths": scores.lengths,
        "cut": scores.cut,
    }


def explanations_numbers(found: Sequence[Explanation]) -> dict[str, Any]:
    if len(found) == 1:
        return _explanation_numbers(found[0])
    return {
        "agents": list(map(_explanation_numbers, found)),
        "quotients": quotients([each.weak for each in found]),
    }


def _stability_numbers(weak: UnstableDirections) -> dict[str, Any]:
    fields = ("direction", "eigenvalues", "shares", "trace", "oscillation", "fourier", "notes")
    drift = [{"first": w.first, "last": w.last, "cosine": w.cosine} for w in weak.drift]
    return {name: getattr(weak, name) for name in fields} | {"drift": drift}


def _explanation_numbers(explanation: Explanation) -> dict[str, Any]:
    played, maps, weak = explanation.played, explanation.maps, explanation.weak
    return {
        **_context(played.labels),
        **diagnosis_numbers(explanation.findings),
        "frames": len(played),
        "returns": played.returns,
        "finished": played.finished,
        "moments": explanation.moments,
        "action_names": played.labels.actions,
        "feature_names": played.labels.features,
        "steps": {
            "episode": played.episode,
            "step": played.step,
            "action": played.actions,
            "reward": played.rewards,
            "score": played.scores,
            "value": played.decisions.value,
            played.decisions.kind: played.decisions.policy,
        },
        "saliency": {
            "stride": maps.stride,
            "sigma": maps.sigma,
            "method": maps.method,
            "actor": maps.actor,
            "critic": maps.critic,
            **{name: getattr(maps, name) for name in ("advantage", "sarfa", "jacobian", "memory")},
        },
        "attention": explanation.attention and _attention_numbers(explanation.attention),
        "trust": explanation.trust and _trust_numbers(explanation.trust),
        "hidden": list(map(hidden_numbers, explanation.hidden)),
        "learning": explanation.learning and list(map(_stage_numbers, explanation.learning.stages)),
        "stability": _stability_numbers(weak)
        if weak
        else {"not_applicable": explanation.not_applicable},
        "stress": explanation.stress,
    }


def _without(result: Any, *names: str) -> dict[str, Any]:
    return {name: value for name, value in vars(result).items() if name not in names}


def _trust_numbers(trust: Trust) -> dict[str, Any]:
    return _without(trust, "labels") | {"others": list(map(_trust_numbers, trust.others))}


def _attention_numbers(attention: AttentionMaps) -> dict[str, Any]:
    centres = {"rows": attention.rows.centres, "columns": attention.columns.centres}
    return _without(attention, "observations", "decisions", "labels") | centres


def _stage_numbers(stage: Stage) -> dict[str, Any]:
    return _without(stage, "maps") | {
        "actor": stage.maps.actor,
        "critic": stage.maps.critic,
        "attention": stage.attention and _attention_numbers(stage.attention),
    }


def hidden_numbers(test: Hidden) -> dict[str, Any]:
    return _without(test, "clean") | {"matters": test.matters, "verdict": str(test)}


def diagnosis_numbers(diagnosis: Diagnosis) -> dict[str, Any]:
    return {"findings": list(diagnosis), "checks": diagnosis.checks}


def checks_numbers(runs: Sequence[Run], diagnoses: Sequence[Diagnosis]) -> dict[str, Any]:
    each = [
        {"run": run.name, **diagnosis_numbers(diagnosis), "notes": run.remarks}
        for run, diagnosis in zip(runs, diagnoses, strict=True)
    ]
    return (
        each[0] if len(each) == 1 else {"findings": [f for d in diagnoses for f in d], "runs": each}
    )


def report_numbers(runs: Sequence[Run], diagnoses: Sequence[Diagnosis]) -> dict[str, Any]:
    def one(run: Run, diagnosis: Diagnosis) -> dict[str, Any]:
        views = analyse(run)
        found = views.state_map and replace(views.state_map, pictures=None)
        about = {"name": run.name, "settings": shareable(run.settings), "notes": run.remarks}
        return about | diagnosis_numbers(diagnosis) | vars(views) | {"state_map": found}

    return {
        "runs": list(map(one, runs, diagnoses)),
        "comparison": compare(runs) if len(runs) > 1 else None,
    }


def _context(labels: Labels) -> dict[str, Any]:
    return {
        key: getattr(labels, key) for key in ("agent", "environment", "play", "protocol", "notes")
    }
