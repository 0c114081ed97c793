"""The `rlxray` command."""

import signal
import sys
from typing import Any

import click

from rlxray import __version__
from rlxray.cli.check import check
from rlxray.cli.demo import demo
from rlxray.cli.distill import distill
from rlxray.cli.evaluate import evaluate
from rlxray.cli.explain import explain
from rlxray.cli.hints import hints
from rlxray.cli.report import report
from rlxray.cli.sweep import sweep
from rlxray.cli.train import train
from rlxray.cli.view import view
from rlxray.errors import InputError


class BadInput(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            if ctx.params["traceback"]:
                raise
            raise BadInput(str(error)) from error
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(128 + signal.SIGINT)


@click.group(
    cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(__version__, prog_name="rlxray")
@click.option("--traceback", is_flag=True, help="Show where in your code an error arose.")
def rlxray(traceback: bool) -> None:
    """See what a deep RL agent has learned, and what is wrong with it."""


for command in (check, demo, distill, evaluate, explain, hints, report, sweep, train, view):
    rlxray.add_command(command)


def main() -> None:
    # Unwind on `kill` as on Ctrl-C, so that drafts are removed and environments closed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    rlxray(prog_name="rlxray")
