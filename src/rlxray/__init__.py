"""See what a deep RL agent has learned, and what is wrong with it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from rlxray import sb3 as sb3
    from rlxray.agents.agent import Agent as Agent
    from rlxray.agents.evaluation import evaluate as evaluate
    from rlxray.agents.loading import load_agent as load_agent
    from rlxray.agents.rollouts import rollout as rollout
    from rlxray.agents.wrapping import wrap as wrap
    from rlxray.analysis.charts import Chart as Chart
    from rlxray.analysis.charts import Line as Line
    from rlxray.analysis.comparison import compare as compare
    from rlxray.analysis.overview import analyse as analyse
    from rlxray.diagnosis.diagnosing import diagnose as diagnose
    from rlxray.diagnosis.finding import Finding as Finding
    from rlxray.errors import InputError as InputError
    from rlxray.errors import NotApplicable as NotApplicable
    from rlxray.errors import RecordingWarning as RecordingWarning
    from rlxray.explain.learning import learning_study as learning_study
    from rlxray.explain.pipeline import explain_agent as explain_agent
    from rlxray.recording.recorder import Recorder as Recorder
    from rlxray.report.writing import write_report as write_report
    from rlxray.runs.opening import open_run as open_run
    from rlxray.runs.opening import open_runs as open_runs
    from rlxray.saliency.attention import attention_maps as attention_maps
    from rlxray.saliency.jacobian import jacobian_saliency as jacobian_saliency
    from rlxray.saliency.memory import memory_saliency as memory_saliency
    from rlxray.saliency.perturbation import saliency_maps as saliency_maps
    from rlxray.stability.attacks import attack as attack
    from rlxray.stability.shifts import shift as shift
    from rlxray.stability.stress import stress_test as stress_test
    from rlxray.stability.unstable import unstable_directions as unstable_directions
    from rlxray.stability.wrappers import AttackWrapper as AttackWrapper
    from rlxray.stability.wrappers import ShiftWrapper as ShiftWrapper
    from rlxray.sweep.running import run_sweep as run_sweep
    from rlxray.training.distillation import distill as distill
    from rlxray.training.hints import hint_study as hint_study
    from rlxray.training.train import train as train
    from rlxray.trust.hiding import hide_region as hide_region
    from rlxray.trust.panel import trust_panel as trust_panel

# Names load on first use, so that work without a network never pays for importing torch.
_HOMES = {
    "Agent": "agents.agent",
    "Finding": "diagnosis.finding",
    "InputError": "errors",
    "NotApplicable": "errors",
    "RecordingWarning": "errors",
    "distill": "training.distillation",
    "evaluate": "agents.evaluation",
    "explain_agent": "explain.pipeline",
    "load_agent": "agents.loading",
    "Recorder": "recording.recorder",
    "Chart": "analysis.charts",
    "Line": "analysis.charts",
    "analyse": "analysis.overview",
    "open_runs": "runs.opening",
    "compare": "analysis.comparison",
    "diagnose": "diagnosis.diagnosing",
    "open_run": "runs.opening",
    "rollout": "agents.rollouts",
    "saliency_maps": "saliency.perturbation",
    "unstable_directions": "stability.unstable",
    "attack": "stability.attacks",
    "shift": "stability.shifts",
    "AttackWrapper": "stability.wrappers",
    "ShiftWrapper": "stability.wrappers",
    "stress_test": "stability.stress",
    "train": "training.train",
    "attention_maps": "saliency.attention",
    "jacobian_saliency": "saliency.jacobian",
    "memory_saliency": "saliency.memory",
    "trust_panel": "trust.panel",
    "hide_region": "trust.hiding",
    "learning_study": "explain.learning",
    "hint_study": "training.hints",
    "run_sweep": "sweep.running",
    "wrap": "agents.wrapping",
    "write_report": "report.writing",
}
__all__ = list(_HOMES)
__version__ = "0.2.0"

gymnasium.register("rlxray/Catch-v0", "rlxray.envs.catch:Catch", reward_threshold=0.95)


def __getattr__(name: str) -> Any:
    if name == "sb3":
        return import_module("rlxray.sb3")
    if name not in _HOMES:
        raise AttributeError(f"module 'rlxray' has no attribute {name!r}")
    return getattr(import_module(f"rlxray.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
