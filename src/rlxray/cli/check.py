from typing import Any

import click

from rlxray._internal.errors import InputError
from rlxray.cli import options
from rlxray.cli.console import exit_on_faults, print_json, say, show_diagnosis, working


@click.command()
@click.argument("paths", metavar="RUN...", nargs=-1, required=True)
@click.option("--strict", is_flag=True, help="Also exit with 1 if a run is too short to judge.")
@options.checking
@options.as_json
def check(
    paths: tuple[str, ...],
    strict: bool,
    step: str | None,
    meanings: dict[str, str],
    as_json: bool,
    **checking: Any,
) -> None:
    """Say what is wrong with RUN.

    The exit code is 1 if there is a warning or an error, and 2 if no run has a clear return.
    """
    import rlxray

    with working():
        runs = rlxray.open_runs(*paths, step=step, meanings=meanings)
        diagnoses = [rlxray.diagnose(run, **checking) for run in runs]
    if as_json:
        from rlxray.report.json_output import checks_json

        print_json(checks_json(runs, diagnoses))
    for run, diagnosis in () if as_json else zip(runs, diagnoses, strict=True):
        say(f"{run.name}: {diagnosis.verdict}.", bold=True)
        show_diagnosis(diagnosis, run.remarks, checks=len(runs) == 1)
    if not any(run.starts or run.returns or run.meaning("evaluation") for run in runs):
        raise InputError(runs[0].reading)
    exit_on_faults(diagnoses, strict, as_json)
