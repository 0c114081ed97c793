"""The fields of `--json`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rlxray.agents.results import Evaluation, Labels
from rlxray.analysis.comparison import compare
from rlxray.analysis.overview import analyse
from rlxray.diagnosis.finding import Diagnosis
from rlxray.explain.explanation import Explanation
from rlxray.report.privacy import shareable
from rlxray.runs.run import Run


def evaluation_numbers(scores: Evaluation) -> dict[str, Any]:
    return {
        **_context(scores.labels),
        "returns": scores.returns,
        "mean": scores.mean,
        "standard_error": scores.standard_error,
        "lengths": scores.lengths,
        "cut": scores.cut,
    }


def explanation_numbers(explanation: Explanation) -> dict[str, Any]:
    played, maps = explanation.played, explanation.maps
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
        },
    }


def diagnosis_numbers(diagnosis: Diagnosis) -> dict[str, Any]:
    return {"findings": list(diagnosis), "checks": diagnosis.checks}


def report_numbers(runs: Sequence[Run], diagnoses: Sequence[Diagnosis]) -> dict[str, Any]:
    def one(run: Run, diagnosis: Diagnosis) -> dict[str, Any]:
        views = analyse(run)
        found = views.state_map and replace(views.state_map, pictures=None)
        about = {"name": run.name, "settings": shareable(run.settings), "notes": run.notes}
        return about | diagnosis_numbers(diagnosis) | vars(views) | {"state_map": found}

    return {
        "runs": list(map(one, runs, diagnoses)),
        "comparison": compare(runs) if len(runs) > 1 else None,
    }


def _context(labels: Labels) -> dict[str, Any]:
    return {
        key: getattr(labels, key) for key in ("agent", "environment", "play", "protocol", "notes")
    }
