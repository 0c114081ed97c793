import re
from pathlib import Path
from typing import Any

import click

from rlxray.cli import options
from rlxray.cli.console import announce, describe, show_diagnosis, working
from rlxray.files import FILM_SUFFIXES, PAGE_SUFFIXES, check_target
from rlxray.user_code import names_code


@click.command()
@click.argument("source", metavar="AGENT")
@click.option("-o", "--output", metavar="FILE", help="An .html report, or an .mp4 or .gif film.")
@click.option("--frames", type=options.POSITIVE, default=500, help="Steps to film.")
@click.option("--skip", type=click.IntRange(min=0), default=0, help="Steps to play before filming.")
@click.option("--stride", type=options.POSITIVE, default=5, help="Pixels between masks.")
@click.option("--sigma", type=float, default=5.0, help="The masks' width, in pixels.")
@click.option(
    "--replay-episodes",
    type=click.IntRange(min=0),
    default=5,
    help="Episodes that check the agent was loaded right; 0 skips the check.",
)
@click.option(
    "--feature-names",
    metavar="A,B,...",
    callback=lambda _, __, names: names and [name.strip() for name in names.split(",")],
    help="A name for each number of a vector observation.",
)
@options.loading
@options.seed
@options.as_json
def explain(
    source: str,
    output: str | None,
    frames: int,
    skip: int,
    stride: int,
    sigma: float,
    replay_episodes: int,
    seed: int,
    as_json: bool,
    **loading: Any,
) -> None:
    """Play AGENT, and report on what it looks at.

    AGENT is an SB3 zip or zoo folder, hf://owner/repo, an rlxray .safetensors file, or
    file.py:function for a function that returns rlxray.wrap(...).

    Without -o or --json, the report goes to rlxray-NAME.html.
    """
    suffixes = PAGE_SUFFIXES + FILM_SUFFIXES
    target = None if output is None else check_target(output, suffixes)

    import rlxray
    from rlxray.report.footage import first_reel
    from rlxray.report.numbers import explanation_numbers
    from rlxray.report.packing import plain_json
    from rlxray.report.results import Results

    with working() as progress:
        agent = rlxray.load_agent(source, **loading)
        if not (target or as_json):
            stem = agent.name if names_code(source) else Path(source).stem
            name = re.sub(r"[^\w.-]+", "-", "-".join(dict.fromkeys([agent.name, stem])))[:100]
            target = check_target(f"rlxray-{name}.html", suffixes)
        if target and target.suffix.lower() in FILM_SUFFIXES:
            first_reel(Results([rlxray.rollout(agent, frames=1)]))  # Fails now if it cannot film.
        found = rlxray.explain_agent(
            agent,
            frames,
            seed,
            skip=skip,
            stride=stride,
            sigma=sigma,
            replay_episodes=replay_episodes,
            progress=progress,
        )
        if target:
            rlxray.write_report(target, found, progress=progress)
    if as_json:
        click.echo(plain_json(explanation_numbers(found)))
    else:
        describe(found.played.labels)
        show_diagnosis(found.findings)
    if target:
        announce(target, err=as_json)
