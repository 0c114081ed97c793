from typing import Any

import click

from rlxray.cli import options
from rlxray.cli.console import show_diagnosis, working


@click.command()
@click.argument("path", metavar="RUN")
@options.checking
@options.as_json
def check(path: str, step: str | None, as_json: bool, **checking: Any) -> None:
    """Say what is wrong with RUN. The exit code is 1 if there is a warning or an error."""
    import rlxray
    from rlxray.report.numbers import diagnosis_numbers
    from rlxray.report.packing import plain_json

    with working():
        run = rlxray.open_run(path, step)
        diagnosis = rlxray.diagnose(run, **checking)
    if as_json:
        click.echo(
            plain_json({"run": run.name, **diagnosis_numbers(diagnosis), "notes": run.notes})
        )
    else:
        if not diagnosis:
            click.echo(f"No problem found in {run.name}.")
        show_diagnosis(diagnosis, run.notes)
    raise SystemExit(int(any(finding.severity != "info" for finding in diagnosis)))
