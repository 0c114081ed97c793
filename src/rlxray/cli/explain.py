import re
from contextlib import suppress
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import Any

import click

from rlxray._internal.errors import InputError
from rlxray._internal.files import FIGURE_SUFFIXES, FILM_SUFFIXES, PAGE_SUFFIXES, check_target
from rlxray._internal.own_process import import_torch
from rlxray._internal.unique_names import told_apart
from rlxray._internal.user_code import find_function, names_code
from rlxray.cli import options
from rlxray.cli.console import (
    announce,
    describe,
    print_json,
    say,
    show_answers,
    show_diagnosis,
    show_notes,
    show_stress,
    show_trust,
    working,
)


@click.command()
@click.argument("sources", metavar="AGENT...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="An .html report, an .mp4 or .gif film, or a .png, .pdf or .svg strip of frames.",
)
@click.option(
    "--observations",
    metavar="FILE",
    help="Analyse these in place of play: .npy, .npz, CSV, Parquet, or a recorded run.",
)
@click.option(
    "--frames", type=options.POSITIVE, help="Steps to film.  [default: 500, or 2000 logged vectors]"
)
@click.option("--skip", type=click.IntRange(min=0), default=0, help="Steps to play before filming.")
@click.option(
    "--stride",
    type=options.POSITIVE,
    help="Pixels between masks.  [default: 5, or more on large images]",
)
@click.option(
    "--sigma", type=float, help="The masks' width, in pixels.  [default: as for --stride]"
)
@click.option("--temperature", type=float, default=1.0, help="Of the softmax, for stability.")
@click.option(
    "--episodes",
    type=click.IntRange(min=0),
    help="To find when it fails, what it needs and what breaks it.  [default: if they are cheap]",
)
@click.option("--stress", is_flag=True, help="Also attack and shift it. This takes some minutes.")
@click.option(
    "--stress-episodes",
    type=options.POSITIVE,
    help="For each strength.  [default: 4 on images, else 10]",
)
@click.option(
    "--stress-steps", type=options.POSITIVE, help="Cuts them.  [default: 400 on images, else 1000]"
)
@click.option(
    "--replay-episodes",
    type=click.IntRange(min=0),
    default=5,
    help="Episodes that check the agent was loaded right; 0 skips the check.",
)
@options.feature_names
@click.option("--trust/--no-trust", default=True, help="Test the maps, and look for shortcuts.")
@click.option("--objects", metavar="FILE.py:FUNCTION", help="Gives the boxes of a game's objects.")
@click.option(
    "--method",
    "own",
    metavar="FILE.py:FUNCTION",
    multiple=True,
    help="An attribution method of your own, drawn and tested like the others.",
)
@click.option(
    "--checkpoints",
    type=click.IntRange(0, 32),
    default=3,
    help="Earlier checkpoints of a recorded run to replay the frames through.",
)
@click.option("--same-frames", is_flag=True, help="The last AGENT plays; all see its frames.")
@options.loading
@options.seed
@options.as_json
def explain(
    sources: tuple[str, ...],
    output: str | None,
    as_json: bool,
    checkpoints: int,
    same_frames: bool,
    **given: Any,
) -> None:
    """Say when AGENT fails, why it acts as it does, what it needs and what breaks it.

    AGENT is an SB3 zip or zoo folder, hf://owner/repo, a checkpoint of rsl_rl, skrl or rl_games, an
    ONNX model, a recorded run, an rlxray .safetensors file, or file.py:function for a function that
    returns rlxray.wrap(...). Several are set side by side, and tested for whether they agree.

    Without -o or --json, the report goes to rlxray-NAME.html.
    """
    if same_frames and len(sources) < 2:
        raise click.UsageError("--same-frames needs two agents or more.")
    if given["objects"] and not given["trust"]:
        raise click.UsageError("--objects is for the trust panel, so leave out --no-trust.")
    suffixes = PAGE_SUFFIXES + FILM_SUFFIXES + FIGURE_SUFFIXES
    target = None if output is None else check_target(output, suffixes, sources)
    loading = options.take_loading(given) | {"feature_names": given.pop("feature_names")}

    import_torch()
    import rlxray
    from rlxray.attribution.method import method_named
    from rlxray.cli.gpu import FEWEST_FRAMES, chosen_gpu
    from rlxray.explain.answers import answers_in
    from rlxray.loaders.load_agent import load_agents
    from rlxray.loaders.run_checkpoints import earlier_checkpoints, own_states_if_needed
    from rlxray.report.clips import filmable
    from rlxray.report.contents import Results
    from rlxray.report.json_output import explanations_json

    with working() as progress:
        agents = load_agents(sources, **loading)
        names = told_apart([agent.name for agent in agents], list(map(_place, sources)))
        agents = [replace(agent, name=name) for agent, name in zip(agents, names, strict=True)]
        if not (target or as_json):
            stems = [] if len(agents) > 1 or names_code(sources[0]) else [Path(sources[0]).stem]
            name = re.sub(r"[^\w.-]+", "-", "-".join(dict.fromkeys([*names, *stems])))[:100]
            target = check_target(f"rlxray-{name}.html", suffixes)
        given["objects"] = given["objects"] and find_function(given["objects"])
        given["own"] = [method_named(name) for name in given["own"]]
        if len(sources) == 1 and not (given["observations"] or loading["env"]):
            agents[0], given["observations"] = own_states_if_needed(agents[0], sources[0])
        playing, compared = given["observations"] is None, agents
        if playing and len(agents) > 1 and not any(agent.make_env for agent in agents):
            agents = []  # All that is left to do is to compare them.
        if same_frames:
            given["earlier"], agents = agents[:-1], agents[-1:]
        if len(sources) == 1 and playing:
            paths = earlier_checkpoints(sources[0], checkpoints)
            given["earlier"] = [rlxray.load_agent(path, **loading) for path in paths]
        # What cannot play, or cannot be filmed, fails now.
        film = target and target.suffix.lower() not in PAGE_SUFFIXES
        for agent in agents if playing and (film or len(agents) > 1) else ():
            played = rlxray.rollout(agent, frames=1)
            if film:
                filmable(Results([played]))
        # A method of the user's may take for granted that the agent is where they loaded it.
        many = (given["frames"] or FEWEST_FRAMES) >= FEWEST_FRAMES
        if playing and agents and many and not (loading["device"] or given["own"]):
            given["device"] = chosen_gpu("the analyses", agents)
        found = [rlxray.explain_agent(agent, progress=progress, **given) for agent in agents]
        pairs = []
        for other in () if same_frames else compared[1:]:
            shown = found[0].played if playing and found else given["observations"]
            # Agents of different tasks are only set side by side.
            with suppress(*[InputError] * bool(playing and found)):
                pairs.append(rlxray.compare_policies(compared[0], other, shown, given["seed"]))
        if target:
            rlxray.write_report(target, found, [] if film else pairs, progress=progress)
    if as_json:
        print_json(explanations_json(found, pairs))
    for agreement in () if as_json else pairs:
        say(" ".join([str(agreement), *agreement.notes * (not found)]), bold=True)
    for each in () if as_json else found:
        describe(each.labels)
        if each.findings:  # A wrongly loaded agent makes every answer wrong.
            show_diagnosis(each.findings)
        show_answers(answers_in(each))
        if not each.findings:
            show_diagnosis(each.findings)
        show_notes(each.labels)
        for stage in each.learning.stages[:-1] if each.learning else ():
            alike = "" if stage.agreement is None else f", and chose alike on {stage.agreement:.0%}"
            say(f"{stage.name} saw the same frames{alike}.")
        for part in each.trust.by_part if each.trust else ():
            show_trust(part)
        if each.stress:
            show_stress(each.stress)
    for ours, theirs in () if as_json else permutations([each.weak for each in found], 2):
        if ours and theirs and ours.comparable(theirs):
            pair = f"{theirs.labels.agent}'s unstable direction on {ours.labels.agent}"
            say(f"Quotient of {pair}: {ours.quotient(theirs):.2f}")
    if target:
        announce(target, err=as_json)


def _place(source: str) -> Path:
    return (
        Path(source.removeprefix("hf://"))
        if "://" in source
        else Path(source).expanduser().resolve()
    )
