"""See what a deep RL agent has learned, and what is wrong with it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

from rlxray._internal.version import __version__ as __version__

if TYPE_CHECKING:
    from rlxray import sb3 as sb3
    from rlxray._internal.errors import InputError as InputError
    from rlxray._internal.errors import NotApplicable as NotApplicable
    from rlxray._internal.errors import RecordingWarning as RecordingWarning
    from rlxray._internal.errors import SlowPathWarning as SlowPathWarning
    from rlxray.agents.agent import Agent as Agent
    from rlxray.agents.wrap import wrap as wrap
    from rlxray.attribution.attention import attention_maps as attention_maps
    from rlxray.attribution.jacobian import jacobian_saliency as jacobian_saliency
    from rlxray.attribution.memory import memory_saliency as memory_saliency
    from rlxray.attribution.method import AttributionMethod as AttributionMethod
    from rlxray.attribution.saliency import saliency_maps as saliency_maps
    from rlxray.attribution.shapley import shapley_values as shapley_values
    from rlxray.attribution.trust.panel import trust_panel as trust_panel
    from rlxray.diagnosis.audit.audit_env import audit_env as audit_env
    from rlxray.diagnosis.check import Passed as Passed
    from rlxray.diagnosis.check import check as check
    from rlxray.diagnosis.check import problem as problem
    from rlxray.diagnosis.diagnose import diagnose as diagnose
    from rlxray.diagnosis.evidence import NoData as NoData
    from rlxray.diagnosis.finding import Finding as Finding
    from rlxray.explain.agreement import compare_policies as compare_policies
    from rlxray.explain.explain_agent import explain_agent as explain_agent
    from rlxray.explain.learning_study import learning_study as learning_study
    from rlxray.loaders.load_agent import load_agent as load_agent
    from rlxray.metrics.charts import Chart as Chart
    from rlxray.metrics.charts import Line as Line
    from rlxray.metrics.comparison import compare as compare
    from rlxray.metrics.overview import analyse as analyse
    from rlxray.recording.recorder import Recorder as Recorder
    from rlxray.report.write_report import write_report as write_report
    from rlxray.robustness.ablate_features import ablate_features as ablate_features
    from rlxray.robustness.attacks.attack import attack as attack
    from rlxray.robustness.find_failures import find_failures as find_failures
    from rlxray.robustness.hide_region import hide_region as hide_region
    from rlxray.robustness.shifts import shift as shift
    from rlxray.robustness.stress_test import stress_test as stress_test
    from rlxray.robustness.unstable_directions import unstable_directions as unstable_directions
    from rlxray.robustness.wrappers import AttackWrapper as AttackWrapper
    from rlxray.robustness.wrappers import ShiftWrapper as ShiftWrapper
    from rlxray.rollouts.collect import rollout as rollout
    from rlxray.rollouts.evaluate import evaluate as evaluate
    from rlxray.runs.open_run import open_run as open_run
    from rlxray.runs.open_run import open_runs as open_runs
    from rlxray.sweep.run_sweep import run_sweep as run_sweep
    from rlxray.training.distill import distill as distill
    from rlxray.training.hints import hint_study as hint_study
    from rlxray.training.train import train as train

# Names load on first use, so that work without a network never pays for importing torch.
_HOMES = {
    "AttributionMethod": "attribution.method",
    "audit_env": "diagnosis.audit.audit_env",
    "compare_policies": "explain.agreement",
    "check": "diagnosis.check",
    "problem": "diagnosis.check",
    "Passed": "diagnosis.check",
    "NoData": "diagnosis.evidence",
    "SlowPathWarning": "_internal.errors",
    "Agent": "agents.agent",
    "Finding": "diagnosis.finding",
    "InputError": "_internal.errors",
    "NotApplicable": "_internal.errors",
    "RecordingWarning": "_internal.errors",
    "distill": "training.distill",
    "evaluate": "rollouts.evaluate",
    "explain_agent": "explain.explain_agent",
    "load_agent": "loaders.load_agent",
    "Recorder": "recording.recorder",
    "Chart": "metrics.charts",
    "Line": "metrics.charts",
    "analyse": "metrics.overview",
    "open_runs": "runs.open_run",
    "compare": "metrics.comparison",
    "diagnose": "diagnosis.diagnose",
    "open_run": "runs.open_run",
    "rollout": "rollouts.collect",
    "saliency_maps": "attribution.saliency",
    "unstable_directions": "robustness.unstable_directions",
    "attack": "robustness.attacks.attack",
    "shift": "robustness.shifts",
    "AttackWrapper": "robustness.wrappers",
    "ShiftWrapper": "robustness.wrappers",
    "stress_test": "robustness.stress_test",
    "train": "training.train",
    "attention_maps": "attribution.attention",
    "jacobian_saliency": "attribution.jacobian",
    "memory_saliency": "attribution.memory",
    "trust_panel": "attribution.trust.panel",
    "shapley_values": "attribution.shapley",
    "find_failures": "robustness.find_failures",
    "ablate_features": "robustness.ablate_features",
    "hide_region": "robustness.hide_region",
    "learning_study": "explain.learning_study",
    "hint_study": "training.hints",
    "run_sweep": "sweep.run_sweep",
    "wrap": "agents.wrap",
    "write_report": "report.write_report",
}
__all__ = list(_HOMES)

gymnasium.register("rlxray/Catch-v0", "rlxray.envs.catch:Catch", reward_threshold=0.95)


def __getattr__(name: str) -> Any:
    if name == "sb3":
        return import_module("rlxray.sb3")
    if name not in _HOMES:
        raise AttributeError(f"module 'rlxray' has no attribute {name!r}")
    return getattr(import_module(f"rlxray.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
