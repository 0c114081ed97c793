import socket
import sys
import threading
import webbrowser
from pathlib import Path
from typing import Any

import click

from rlxray._internal.errors import InputError, blaming
from rlxray._internal.user_code import find_function
from rlxray.cli import options
from rlxray.cli.console import say


@click.command()
@click.argument("folder")
@click.option("--host", default="127.0.0.1", help="Anyone who can reach it can see the runs.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="0 takes any free port.")
@click.option("--open/--no-open", "show", default=None, help="[default: open, from a terminal]")
@options.env
@options.agent
@options.checking
def view(
    folder: str,
    host: str,
    port: int,
    show: bool | None,
    step: str | None,
    env: str | None,
    agent: str | None,
    **checking: Any,
) -> None:
    """Watch the runs in FOLDER while they train. Click the return chart to see the agent play."""
    from rlxray.runs.open_run import with_meanings

    place = Path(folder).expanduser()
    if not place.is_dir():
        raise InputError(
            f"There is no folder {place}. Check the path, or start the training first."
        )
    for name in filter(None, [agent, *checking["checks"]]):
        find_function(name)
    with_meanings([], checking["meanings"], strict=False)

    import uvicorn

    from rlxray.report.live import LiveFolder, ViewOptions
    from rlxray.report.server import make_app

    with blaming(f"Cannot listen on {host}:{port}", "Choose another --port or --host."):
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
    say(f"Watching {place} at {address} (Ctrl-C stops it)")
    if sys.stdout.isatty() if show is None else show:
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    live = LiveFolder(place, ViewOptions(step, env, agent, **checking))
    try:
        uvicorn.Server(uvicorn.Config(make_app(live, host), log_level="warning")).run([listener])
    finally:
        live.stop()
