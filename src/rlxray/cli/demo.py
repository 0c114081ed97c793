import sys
import webbrowser

import click

from rlxray._internal.files import PAGE_SUFFIXES, check_target
from rlxray.cli.console import announce, working


@click.command()
@click.option("-o", "--output", metavar="FILE", default="rlxray-demo.html", help="The report.")
@click.option("--open/--no-open", "show", default=None, help="[default: open, from a terminal]")
def demo(output: str, show: bool | None) -> None:
    """Write and open an example report. It needs no network."""
    target = check_target(output, PAGE_SUFFIXES)

    from rlxray.demo.tour import write_demo

    with working() as progress:
        write_demo(target, progress)
    announce(target)
    if sys.stdout.isatty() if show is None else show:
        webbrowser.open(target.resolve().as_uri())
