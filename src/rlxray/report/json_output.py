"""The fields of `--json`."""

from collections.abc import Sequence
from dataclasses import replace

from rlxray._internal.privacy import shareable
from rlxray.agents.labels import Labels
from rlxray.attribution.maps import BUILT_IN_MAPS, AttentionMaps
from rlxray.attribution.trust.verdicts import TrustPanel
from rlxray.diagnosis.audit.audit import Audit
from rlxray.diagnosis.finding import Diagnosis
from rlxray.explain.agreement_result import Agreement
from rlxray.explain.answers import answers_in
from rlxray.explain.explanation import Explanation, Stage
from rlxray.metrics.comparison import compare
from rlxray.metrics.overview import analyse
from rlxray.report.sections.trust import trust_data
from rlxray.robustness.ablation import AblationResult, FeatureNeeds
from rlxray.robustness.directions import UnstableDirections, quotients
from rlxray.robustness.failures import Failures
from rlxray.rollouts.evaluation import Evaluation
from rlxray.rollouts.rollout import Rollout
from rlxray.runs.run import Run

JsonObject = dict[str, object]


def evaluation_json(scores: Evaluation) -> JsonObject:
    return {
        **_context(scores.labels),
        "returns": scores.returns,
        "mean": scores.mean,
        "standard_error": scores.standard_error,
        "lengths": scores.lengths,
        "cut": scores.cut,
        "success_rate": scores.success_rate,
    }


def explanations_json(found: Sequence[Explanation], pairs: Sequence[Agreement] = ()) -> JsonObject:
    if len(found) == 1:
        return _explanation_json(found[0])
    fields = ("names", "agree", "rows", "changed", "where", "cause", "notes")
    return {
        "agents": list(map(_explanation_json, found)),
        "quotients": quotients([each.weak for each in found]),
        "agreement": [
            _fields(pair, fields) | {"largest": pair.differences.max(0), "verdict": str(pair)}
            for pair in pairs
        ],
    }


def _stability_json(weak: UnstableDirections) -> JsonObject:
    fields = ("direction", "eigenvalues", "shares", "trace", "oscillation", "fourier", "notes")
    drift = [{"first": w.first, "last": w.last, "cosine": w.cosine} for w in weak.drift]
    return _fields(weak, fields) | {"drift": drift, "verdict": str(weak)}


def _explanation_json(explanation: Explanation) -> JsonObject:
    played, maps, weak = explanation.played, explanation.maps, explanation.weak
    decisions = (played or maps).decisions
    return {
        **_context(explanation.labels),
        **diagnosis_json(explanation.findings),
        "frames": len(maps),
        "returns": played and played.returns,
        "finished": played and played.finished,
        "moments": explanation.moments,
        "action_names": explanation.labels.actions,
        "feature_names": explanation.labels.features,
        "steps": {
            **(_play_json(played) if played else {}),
            "value": decisions.value,
            decisions.kind: decisions.policy,
        },
        "saliency": {
            "stride": maps.stride,
            "sigma": maps.sigma,
            "baseline": maps.baseline,
            "method": maps.method,
            **dict.fromkeys(BUILT_IN_MAPS),
            **{name: each.scores for name, each in maps.by_method.items()},
            "memory": maps.memory,
        },
        "attention": explanation.attention and _attention_json(explanation.attention),
        "trust": explanation.trust and _trust_json(explanation.trust),
        "hidden": list(map(hidden_json, explanation.hidden)),
        "learning": explanation.learning and list(map(_stage_json, explanation.learning.stages)),
        "stability": _stability_json(weak)
        if weak
        else {"not_applicable": explanation.not_applicable},
        "stress": explanation.stress,
        "deployment": explanation.deployment,
        "answers": answers_in(explanation),
        "shapley": explanation.shapley
        and _fields(
            explanation.shapley, ("names", "values", "targets", "output", "baseline", "exact")
        ),
        **questions_json(explanation.failures, explanation.needs),
    }


def _play_json(played: Rollout) -> JsonObject:
    return {
        "episode": played.episode,
        "step": played.step,
        "action": played.actions,
        "reward": played.rewards,
        "reward_terms": played.reward_terms,
        "score": played.returns_so_far,
    }


def _fields(result: object, names: Sequence[str]) -> JsonObject:
    """By name, so that a new field of a result does not change the JSON unasked."""
    return {name: getattr(result, name) for name in names}


def _trust_json(trust: TrustPanel) -> JsonObject:
    others = list(map(_trust_json, trust.others))
    return {**trust_data(trust), "frames": trust.frames, "part": trust.part, "others": others}


def _attention_json(attention: AttentionMaps) -> JsonObject:
    centres = {"rows": attention.rows.centres, "columns": attention.columns.centres}
    return _fields(attention, ("weights", "weighted", "kinds", "content_shares", "part")) | centres


def _stage_json(stage: Stage) -> JsonObject:
    return {
        "name": stage.name,
        "agreement": stage.agreement,
        "actor": stage.maps.actor,
        "critic": stage.maps.critic,
        "attention": stage.attention and _attention_json(stage.attention),
    }


def hidden_json(test: AblationResult) -> JsonObject:
    returns = _fields(test, ("region", "controls", "returns", "control_returns", "notes"))
    changes = _fields(test, ("change", "control_change", "beyond_control", "matters"))
    return returns | changes | {"verdict": str(test)}


def questions_json(
    failures: Failures | None, needs: FeatureNeeds | None, hidden: AblationResult | None = None
) -> JsonObject:
    """A field for each result that is there."""
    found: JsonObject = {"hidden": hidden_json(hidden)} if hidden else {}
    if failures:
        fields: tuple[str, ...] = (
            "seeds",
            "rate",
            "criterion",
            "endings",
            "other_endings",
            "rule",
            "features",
            "rule_rates",
            "rule_episodes",
            "notes",
        )
        found["failures"] = _fields(failures, fields) | {"verdict": str(failures)}
    if needs:
        fields = (
            "changes",
            "needed",
            "droppable",
            "together",
            "only_alone",
            "real_loss",
            "clean",
            "notes",
        )
        found["needs"] = _fields(needs, fields) | {"clean": needs.clean.mean, "verdict": str(needs)}
    return found


def diagnosis_json(diagnosis: Diagnosis) -> JsonObject:
    return {"findings": list(diagnosis), "checks": diagnosis.checks}


def audit_json(audit: Audit) -> JsonObject:
    measured = _fields(audit, ("steps", "policies", "features", "notes"))
    return {"environment": audit.subject, **diagnosis_json(audit), **measured}


def _reading(run: Run) -> JsonObject:
    return {"notes": run.remarks, "meanings": run.meanings, "unit": run.step_unit}


def checks_json(runs: Sequence[Run], diagnoses: Sequence[Diagnosis]) -> JsonObject:
    each: list[JsonObject] = [
        {"run": run.name, **diagnosis_json(diagnosis), **_reading(run)}
        for run, diagnosis in zip(runs, diagnoses, strict=True)
    ]
    return (
        each[0] if len(each) == 1 else {"findings": [f for d in diagnoses for f in d], "runs": each}
    )


def report_json(runs: Sequence[Run], diagnoses: Sequence[Diagnosis]) -> JsonObject:
    def one(run: Run, diagnosis: Diagnosis) -> JsonObject:
        views = analyse(run)
        found = views.state_map and replace(views.state_map, pictures=None)
        charts = _fields(views, ("reward", "states", "actions", "network", "trainer"))
        about = {"name": run.name, "settings": shareable(run.settings), **_reading(run)}
        return {**about, **diagnosis_json(diagnosis), **charts, "state_map": found}

    return {
        "runs": list(map(one, runs, diagnoses)),
        "comparison": compare(runs) if len(runs) > 1 else None,
    }


def _context(labels: Labels) -> JsonObject:
    return _fields(labels, ("agent", "environment", "play", "protocol", "notes"))
