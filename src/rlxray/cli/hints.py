from typing import Any

import click

from rlxray._internal.files import FILM_SUFFIXES, PAGE_SUFFIXES, check_target
from rlxray.cli import options
from rlxray.cli.console import announce, say, show_diagnosis, working


@click.command()
@click.argument("source", metavar="[TEACHER]", required=False)
@click.option("-o", "--output", metavar="FILE", default="rlxray-hints.html", help="The report.")
@click.option("--rounds", type=options.POSITIVE, default=4, help="Rounds of play and training.")
@click.option("--frames", type=options.POSITIVE, default=6000, help="Steps played in a round.")
@options.loading
@options.seed
def hints(
    source: str | None, output: str, rounds: int, frames: int, seed: int, **loading: Any
) -> None:
    """Train a student that is shown TEACHER's action on its screen, and a control that is shown
    random ones, and report on both. Without TEACHER, the demo's Pong agent teaches."""
    target = check_target(output, PAGE_SUFFIXES + FILM_SUFFIXES)

    import rlxray
    from rlxray.demo.tour import PONG_CNN

    with working() as progress:
        teacher = rlxray.load_agent(source or PONG_CNN, **loading)
        study = rlxray.hint_study(
            teacher, rounds=rounds, frames=frames, seed=seed, progress=progress
        )
        found = [
            rlxray.explain_agent(student, seed=seed, progress=progress)
            for student in (study.hinted, study.control)
        ]
        rlxray.write_report(target, found, title="Right or wrong reasons", progress=progress)
    for each in found:
        say(each.findings.subject.capitalize(), bold=True)
        show_diagnosis(each.findings)
    announce(target)
