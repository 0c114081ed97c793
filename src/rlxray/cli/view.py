import socket
import sys
import threading
import webbrowser
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from rlxray._internal.errors import InputError, blaming
from rlxray._internal.user_code import find_function
from rlxray.cli import options
from rlxray.cli.console import say

FIRST_PORT, PORTS = 20_000, 10_000


@click.command()
@click.argument("folder")
@click.option("--host", default="127.0.0.1", help="Anyone who can reach it can see the runs.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="0 takes any free port.  [default: always the same one for this folder]",
)
@click.option("--open/--no-open", "show", default=None, help="[default: open, from a terminal]")
@options.env
@options.agent
@options.checking
def view(
    folder: str,
    host: str,
    port: int | None,
    show: bool | None,
    step: str | None,
    env: str | None,
    agent: str | None,
    **checking: Any,
) -> None:
    """Watch the runs in FOLDER while they train. Click the return chart to see the agent play."""
    from rlxray.runs.open_run import with_meanings

    place = Path(folder).expanduser()
    if place.exists() and not place.is_dir():
        raise InputError(f"{place} is a file. Give the folder that holds it.")
    for name in filter(None, [agent, *checking["checks"]]):
        find_function(name)
    with_meanings([], checking["meanings"], strict=False)

    import uvicorn

    from rlxray.report.live import LiveFolder, ViewOptions
    from rlxray.report.server import make_app

    with blaming(f"Cannot listen on {host}:{port}", "Choose another --port or --host."):
        listener = _listen(host, port, place)
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
    say(f"Watching {place} at {address} (Ctrl-C stops it)")
    if not place.exists():
        say("That folder does not exist yet. Its runs will be shown as soon as it does.")
    if sys.stdout.isatty() if show is None else show:
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    live = LiveFolder(place, ViewOptions(step, env, agent, **checking))
    try:
        uvicorn.Server(uvicorn.Config(make_app(live, host), log_level="warning")).run([listener])
    finally:
        live.jobs.stop()


def _listen(host: str, port: int | None, folder: Path) -> socket.socket:
    """By default on the folder's own port, so that an open page finds a restarted server."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if port is None:
        with suppress(OSError):
            own = FIRST_PORT + zlib.crc32(bytes(folder.resolve())) % PORTS
            return socket.create_server((host, own), family=family)
    return socket.create_server((host, port or 0), family=family)
