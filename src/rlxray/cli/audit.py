from pathlib import Path
from typing import Any

import click

from rlxray.cli import options
from rlxray.cli.console import (
    announce,
    exit_on_faults,
    print_json,
    say,
    say_table,
    show_diagnosis,
    working,
)

SECONDS = click.FloatRange(min=0, min_open=True)


@click.command()
@click.argument("env")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Also write this HTML page.")
@click.option("--steps", type=options.POSITIVE, default=60_000, help="The most steps to play.")
@click.option("--seconds", type=SECONDS, default=10, help="About how long to play at most.")
@click.option("--timeout", type=SECONDS, default=10, help="Seconds after which a step hangs.")
@click.option(
    "--reward-term",
    "reward_terms",
    metavar="KEY",
    multiple=True,
    help="A key of info that is a term of the reward.  [default: found by name and by a fit]",
)
@click.option("--strict", is_flag=True, help="Also exit with 1 if a check got too few steps.")
@options.seed
@options.as_json
def audit(env: str, output: Path | None, strict: bool, as_json: bool, **given: Any) -> None:
    """Find faults in ENV and its reward, before any training.

    ENV is a Gymnasium id, or file.py:name for a function or class that makes an environment.
    The exit code is 1 if there is a warning or an error.
    """
    import rlxray
    from rlxray._internal.files import PAGE_SUFFIXES, check_target

    target = output and check_target(output, PAGE_SUFFIXES)
    with working() as progress:
        found = rlxray.audit_env(env, progress=progress, **given)
    if as_json:
        from rlxray.report.json_output import audit_json

        print_json(audit_json(found))
    else:
        say(f"{found.subject}: {found.verdict}.", bold=True)
        show_diagnosis(found, found.notes)
        rows = [
            (
                each.name,
                f"{len(each.returns):,}",
                f"{each.returns.mean():.4g}",
                f"{each.lengths.mean():.4g}",
            )
            for each in found.policies
        ]
        if rows:
            say("")
            say_table(("trivial policy", "episodes", "return", "length"), rows)
    if target:
        announce(rlxray.write_report(target, found), err=as_json)
    exit_on_faults([found], strict, as_json)
