"""The web server of `rlxray view`. It serves no file: only the page, and data that it builds."""

import ipaddress
import json
import math
from collections.abc import Mapping
from functools import partial
from urllib.parse import urlsplit

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from rlxray.report.live import LiveFolder
from rlxray.report.page import render_live_page
from rlxray.report.serialise import page_json

MAX_REQUEST_BYTES = 10_000
_HEADERS = {
    "cache-control": "no-store",
    "x-frame-options": "DENY",
    "x-content-type-options": "nosniff",
}


def make_app(live: LiveFolder, host: str) -> ASGIApp:
    def reply(data: Mapping[str, object], status: int = 200) -> Response:
        return Response(page_json(data), status, _HEADERS, "application/json")

    def page(request: Request) -> Response:
        return HTMLResponse(render_live_page(live.folder.name), headers=_HEADERS)

    def sections(request: Request) -> Response:
        return reply(live.news(*(request.query_params.get(key, "") for key in ("version", "view"))))

    async def explain(request: Request) -> Response:
        try:
            if request.method != "POST":
                return reply(live.jobs.state(request.query_params["job"]))
            if int(request.headers["content-length"]) > MAX_REQUEST_BYTES:
                return reply({"error": f"A request may take {MAX_REQUEST_BYTES:,} bytes."}, 413)
            asked = json.loads(await request.body())
            asker = str(asked["asker"]) if "asker" in asked else ""
            if "region" in asked:
                region = [each if isinstance(each, str) else int(each) for each in asked["region"]]
                start = partial(
                    live.jobs.hide, asker, str(asked["job"]), str(asked["part"]), region
                )
            elif math.isfinite(step := float(asked["step"])):
                start = partial(live.explain, asker, str(asked["run"]), step)
            else:
                raise ValueError
        except (KeyError, TypeError, ValueError, OverflowError, RecursionError):
            return reply({"error": "A request needs a run and a step, or a job."}, 400)
        return reply(await run_in_threadpool(start))

    routes = [
        Route("/", page),
        Route("/sections", sections),
        Route("/explain", explain, methods=["GET", "POST"]),
    ]
    app = Starlette(routes=routes)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not _is_ours(Headers(scope=scope), host):
            await PlainTextResponse("This server answers only its own page.", 403)(
                scope, receive, send
            )
        else:
            await app(scope, receive, send)

    return guarded


def _is_ours(headers: Headers, listening: str) -> bool:
    """Another site reaches us by its own name (DNS rebinding), or with its own Origin."""
    host = headers.get("host", "")
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return False
    if (
        headers.get("sec-fetch-site") in ("cross-site", "same-site")
        and headers.get("sec-fetch-mode") != "navigate"
    ):
        return False
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return (
            name in ("localhost", listening.lower())
            or ipaddress.ip_address(name).is_loopback
            or not _is_loopback(listening)
        )
    except ValueError:
        return False


def _is_loopback(host: str) -> bool:
    return host in ("localhost", "::1") or host.startswith("127.")
