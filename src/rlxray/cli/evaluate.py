from typing import Any

import click

from rlxray.cli import options
from rlxray.cli.console import describe, show_diagnosis, working


@click.command()
@click.argument("source", metavar="AGENT")
@click.option("--episodes", type=options.POSITIVE, default=10, help="Episodes to play.")
@click.option("--max-steps", type=options.POSITIVE, default=108_000, help="Cuts an episode.")
@options.loading
@options.seed
@options.as_json
def evaluate(
    source: str, episodes: int, max_steps: int, seed: int, as_json: bool, **loading: Any
) -> None:
    """Score AGENT on whole, seeded episodes."""
    import rlxray
    from rlxray.explain.replay import check_against_log
    from rlxray.report.numbers import diagnosis_numbers, evaluation_numbers
    from rlxray.report.packing import plain_json

    with working() as progress:
        agent = rlxray.load_agent(source, **loading)
        scores = rlxray.evaluate(agent, episodes, seed, max_steps=max_steps, progress=progress)
    findings = check_against_log(agent, scores)
    if as_json:
        click.echo(plain_json(evaluation_numbers(scores) | diagnosis_numbers(findings)))
    else:
        describe(scores.labels)
        click.echo(scores)
        show_diagnosis(findings)
