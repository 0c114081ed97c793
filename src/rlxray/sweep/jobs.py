"""One job of a sweep. The same function runs on the pool and on Ray."""

import json
import re
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rlxray._internal.errors import InputError
from rlxray._internal.files import replacing
from rlxray._internal.image_layout import image_parts
from rlxray._internal.user_code import names_code
from rlxray._internal.version import __version__
from rlxray.agents.agent import Agent
from rlxray.envs.atari import protocol_of
from rlxray.envs.make import open_env
from rlxray.envs.spec import is_atari
from rlxray.explain.explain_agent import explain_agent
from rlxray.loaders.load_agent import load_agent
from rlxray.report.serialise import plain_json
from rlxray.report.sweep_index import SweepRow
from rlxray.report.write_report import write_report
from rlxray.rollouts.evaluate import evaluate
from rlxray.runs.open_run import open_run
from rlxray.runs.reader import is_run_folder
from rlxray.runs.trainings import split_address
from rlxray.sweep.atari_scores import human_normalised
from rlxray.sweep.config import Job, TrainingJob, in_sweep_words
from rlxray.training.train import train

CURVE_POINTS = 100
WHOLE_ATARI_EPISODE = 27_000


def run_job(job: Job) -> SweepRow:
    """The row's metrics, or its `error`. `worked` says whether anything had to be computed."""
    # One thread each, so that the figures do not depend on the machine's cores.
    torch.set_num_threads(1)
    try:
        with redirect_stdout(sys.stderr):
            return _row(job)
    except (Exception, SystemExit) as error:
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        return {"error": in_sweep_words(cause), "worked": True}


def _row(job: Job) -> SweepRow:
    if not (job.output / "jobs").is_dir():
        raise InputError("This worker cannot see the output folder. Put it on a shared disk.")
    row: SweepRow = {"worked": False}
    source, loading = job.source, dict(job.loading)
    if isinstance(source, TrainingJob):
        folder = job.output / "runs" / _folder_of(source)
        trained = train(
            source.algorithm,
            source.game,
            folder,
            preset=source.preset,
            device=loading.get("device"),
            **source.settings,
        )
        row |= {"steps": trained.steps, "worked": trained.steps > trained.first_step}
        row |= {"run": folder.relative_to(job.output).as_posix()}
        loading["env"], source = source.game, str(folder)
    given: Any = dict(loading)
    if loading.get("normalizer", "").lower() == "none":
        given["normalizer"] = False
    agent = replace(load_agent(source, **given), name=job.label)
    row["notes"] = in_sweep_words(" ".join(agent.notes)) or None
    if is_run_folder(split_address(source)[0]):
        row["curve"] = _curve(source)
    identity = _identity(agent, [source, *loading.values()])
    for analysis in job.analyses:
        work, settings = _ANALYSES[analysis]
        options = {name: getattr(job, name) for name in settings}
        key = _digest(
            __version__, identity, analysis, options, analysis == "explain" and agent.name
        )
        folder = job.output / "jobs" / key
        if (metrics := _kept(folder)) is None:
            folder.mkdir(exist_ok=True)
            text = plain_json(work(agent, folder, **options))
            with replacing(folder / "figures.json") as draft:
                draft.write_text(text, "utf-8")
            metrics, row["worked"] = json.loads(text), True
        row |= metrics or {}
    return row


def _kept(folder: Path) -> SweepRow | None:
    try:
        metrics = json.loads((folder / "figures.json").read_text("utf-8"))
    except (FileNotFoundError, ValueError):
        return None
    files = [folder / Path(metrics[key]).name for key in ("report", "film") if metrics.get(key)]
    return metrics if metrics and all(map(Path.is_file, files)) else None


def _evaluate(agent: Agent, folder: Path, **options: int) -> SweepRow:
    scores = evaluate(agent, options["episodes"], options["seed"], max_steps=options["max_steps"])
    with open_env(agent.make_env) as env:
        atari = protocol_of(env) if is_atari(env) else None
    # The published scores are of whole episodes, with every life.
    whole = not scores.cut.any() or options["max_steps"] >= WHOLE_ATARI_EPISODE
    game = atari.game if atari and atari.all_lives and whole else None
    return {
        "environment": scores.labels.environment,
        "mean_return": scores.mean,
        "standard_error": scores.standard_error,
        "human_normalised": human_normalised(game, scores.mean),
        "episodes": len(scores.returns),
        "cut_episodes": scores.cut.sum(),
        "mean_length": scores.lengths.mean(),
    }


def _explain(agent: Agent, folder: Path, **options: Any) -> SweepRow:
    found = explain_agent(agent, **options)
    write_report(folder / "report.html", found)
    files: SweepRow = {"report": f"jobs/{folder.name}/report.html"}
    if (found.played and found.played.screens) or image_parts(found.maps.observations):
        write_report(folder / "film.mp4", found)
        files["film"] = f"jobs/{folder.name}/film.mp4"
    areas = found.trust.faithfulness if found.trust else {}
    objects = found.trust.objects if found.trust else None
    return {
        "environment": found.labels.environment,
        "findings": ", ".join(finding.code for finding in found.findings),
        "faithfulness": areas.get("actor"),
        "random_faithfulness": areas.get("random"),
        "attention_on_objects": objects["attention"].ratio if objects and found.attention else None,
        "oscillation": found.weak.oscillation if found.weak else None,
        **files,
    }


_ANALYSES: dict[str, tuple[Callable[..., SweepRow], tuple[str, ...]]] = {
    "evaluate": (_evaluate, ("episodes", "seed", "max_steps")),
    "explain": (_explain, ("frames", "seed", "replay_episodes")),
}


def _identity(agent: Agent, named: list[str]) -> str:
    """Of the agent as it was loaded, so that weights and normalisers from other files count."""
    content = sha256()
    for tensor in agent.module.state_dict().values():
        if isinstance(tensor, torch.Tensor):
            content.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    for code in filter(names_code, named):
        content.update(
            Path(code.rpartition(":")[0]).read_bytes() + code.rpartition(":")[2].encode()
        )
    with open_env(agent.make_env) as env:
        spec = env.unwrapped.spec
        game = (
            str(env),
            env.observation_space,
            spec and spec.kwargs,
            env.spec and env.spec.max_episode_steps,
        )
    ways = (
        agent.outputs,
        agent.play,
        agent.epsilon,
        agent.crop,
        agent.spec,
        agent.logged,
        agent.env_spec,
    )
    return _digest(content.hexdigest(), agent.module, agent.device.type, game, ways)


def _digest(*parts: Any) -> str:
    without_addresses = re.sub(r" at 0x[0-9a-f]+", "", repr(parts))
    return sha256(without_addresses.encode(errors="replace")).hexdigest()[:16]


def _folder_of(training: TrainingJob) -> str:
    game, code = training.game, names_code(training.game)
    content = Path(game.rpartition(":")[0]).read_bytes() if code else game
    name = f"{Path(game).name}-{training.settings['network']}-{training.settings['seed']}"
    key = _digest(training.algorithm, training.preset, content, sorted(training.settings.items()))
    return f"{re.sub(r'[^A-Za-z0-9_.-]+', '-', name)[:100]}-{key[:8]}"


def _curve(address: str) -> list[list[float]] | None:
    episodes = open_run(address).current.episodes.select(["step", "return"]).drop_null()
    if not len(episodes):
        return None
    parts = min(len(episodes), int(np.clip(len(episodes) // 20, 10, CURVE_POINTS)))
    return [
        [float(p.mean()) for p in np.array_split(c.to_numpy(), parts)] for c in episodes.columns
    ]
