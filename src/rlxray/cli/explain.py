import re
from typing import Any

import click

from rlxray.cli import options
from rlxray.cli.console import announce, describe, show_diagnosis, working
from rlxray.files import FILM_SUFFIXES, PAGE_SUFFIXES, check_target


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
    from rlxray.report.numbers import explanation_numbers
    from rlxray.report.packing import plain_json

    with working() as progress:
        agent = rlxray.load_agent(source, **loading)
        if not (target or as_json):
            name = re.sub(r"[^\w.-]+", "-", agent.name)[:100]
            target = check_target(f"rlxray-{name}.html", suffixes)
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
