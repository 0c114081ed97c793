from typing import Any

import click

from rlxray._internal.errors import InputError, blaming
from rlxray._internal.files import FIGURE_SUFFIXES, PAGE_SUFFIXES, TABLE_SUFFIXES, check_target
from rlxray._internal.user_code import find_function
from rlxray.cli import options
from rlxray.cli.console import announce, print_json, say, show_comparison, show_diagnosis, working


@click.command()
@click.argument("paths", metavar="RUN...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="An .html page, a .pdf, .svg or .png figure, or a .csv table of final returns.  "
    "[default: rlxray-report.html]",
)
@click.option("--title", help="A heading for the page or the figure.")
@click.option(
    "--chart",
    "chart_names",
    metavar="NAME",
    multiple=True,
    help="Write only this chart, such as return, entropy or any tag. Repeat it for several.",
)
@click.option(
    "--analyser",
    "analysers",
    metavar="FILE.py:FUNCTION",
    multiple=True,
    help="Takes a run, and returns a rlxray.Chart or several.",
)
@options.checking
@options.as_json
def report(
    paths: tuple[str, ...],
    output: str | None,
    title: str | None,
    chart_names: tuple[str, ...],
    analysers: tuple[str, ...],
    step: str | None,
    meanings: dict[str, str],
    as_json: bool,
    **checking: Any,
) -> None:
    """Report on one run, or compare several.

    RUN is a folder that rlxray recorded, another tool's logs, or a folder of such runs.
    """
    suffixes = PAGE_SUFFIXES + FIGURE_SUFFIXES + TABLE_SUFFIXES
    target = (
        check_target(output or "rlxray-report.html", suffixes, paths)
        if output or not as_json
        else None
    )

    import rlxray
    from rlxray.metrics.named_charts import chart_named
    from rlxray.report.json_output import report_json

    with working():
        runs = rlxray.open_runs(*paths, step=step, meanings=meanings)
        diagnoses = [rlxray.diagnose(run, **checking) for run in runs]
        charts: list[Any] = []
        for name in analysers:
            with blaming(f"{name} failed", "`rlxray --traceback ...` shows where."):
                made = [find_function(name)(run.current) for run in runs]
            for one in made:
                charts += one if isinstance(one, list | tuple) else [one]
            if not all(isinstance(chart, rlxray.Chart) for chart in charts):
                raise InputError(f"{name} must return a rlxray.Chart, or a list of them.")
        comparison = rlxray.compare(runs) if len(runs) > 1 and not as_json else None
        if target and chart_names:
            named = [chart_named(name, runs, charts) for name in chart_names]
            rlxray.write_report(target, named, title=title)
        elif target:
            rlxray.write_report(target, runs, diagnoses, comparison, charts, title=title)
    if as_json:
        print_json(report_json(runs, diagnoses))
    elif comparison:
        show_comparison(comparison)
        for run, diagnosis in zip(runs, diagnoses, strict=True):
            if codes := [f.code for f in diagnosis if f.severity != "info" and not f.cause]:
                say(f"{run.name}: {diagnosis.verdict} ({', '.join(codes)}).")
    else:
        say(f"{runs[0].name}: {diagnoses[0].verdict}.", bold=True)
        show_diagnosis(diagnoses[0], runs[0].remarks, checks=False)
    if target:
        announce(target, err=as_json)
