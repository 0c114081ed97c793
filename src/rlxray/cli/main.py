"""The `rlxray` command."""

import io
import signal
import sys
import traceback
from pathlib import Path
from typing import Any

import click

from rlxray._internal.errors import InputError, raise_if_out_of_memory
from rlxray._internal.own_process import set_up_process
from rlxray._internal.user_code import run_file
from rlxray._internal.version import __version__
from rlxray.cli.audit import audit
from rlxray.cli.check import check
from rlxray.cli.console import printable, say
from rlxray.cli.demo import demo
from rlxray.cli.distill import distill
from rlxray.cli.evaluate import evaluate
from rlxray.cli.explain import explain
from rlxray.cli.hints import hints
from rlxray.cli.report import report
from rlxray.cli.sweep import sweep
from rlxray.cli.train import train
from rlxray.cli.view import view

BUG_EXIT_CODE = 3
"""Python's own 1 would read as a finding of `check`."""


class BadInput(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            except (MemoryError, RuntimeError, OSError) as error:
                raise_if_out_of_memory(error)
                raise
        except InputError as error:
            if ctx.params["traceback"]:
                raise
            raise BadInput(printable(error)) from error
        except KeyboardInterrupt:
            say("Interrupted.", err=True)
            ctx.exit(128 + signal.SIGINT)


@click.group(
    cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(__version__, prog_name="rlxray")
@click.option("--traceback", is_flag=True, help="Show where in your code an error arose.")
@click.option(
    "--plugin",
    "plugins",
    metavar="FILE.py",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Run this file first, so that it can add a kind of log or of agent file.",
)
@click.pass_context
def rlxray(context: click.Context, /, plugins: tuple[Path, ...], **_: bool) -> None:
    """See what a deep RL agent has learned, and what is wrong with it."""
    words = [word.partition("=")[2] if word.startswith("--") else word for word in sys.argv[1:]]
    set_up_process(words, plays=context.invoked_subcommand not in ("check", "report"))
    for plugin in plugins:
        if plugin.suffix != ".py":
            raise click.BadParameter(f"{plugin} is not a .py file.", param_hint="--plugin")
        run_file(plugin)


for command in (audit, check, demo, distill, evaluate, explain, hints, report, sweep, train, view):
    rlxray.add_command(command)


def main() -> None:
    # Unwind on `kill` as on Ctrl-C, so that drafts are removed and environments closed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Windows gives a pipe an old code page, which lacks signs such as Λ.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        rlxray(prog_name="rlxray")
    except Exception as error:
        say(traceback.format_exc(), err=True)
        if isinstance(error, InputError):
            sys.exit(BadInput.exit_code)
        say(
            "rlxray did not expect this error. It is probably a bug, so please report it.", err=True
        )
        sys.exit(BUG_EXIT_CODE)
