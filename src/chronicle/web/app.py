"""The site as an ASGI app, behind its guard."""

import mimetypes
from collections.abc import Collection, Sequence
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Lifespan

from chronicle.archive.privacy import Viewer
from chronicle.settings import Settings
from chronicle.sync.background import BackgroundSync
from chronicle.web.guard import LOOPBACK, Guard
from chronicle.web.site import Site, failure
from chronicle.web.views import ROUTES


def create_app(
    settings: Settings,
    token: str,
    *,
    viewer: Viewer,
    allowed_hosts: Collection[str] = LOOPBACK,
    routes: Sequence[BaseRoute] = (),
    open_paths: Collection[str] = (),
    lifespan: Lifespan[Starlette] | None = None,
    ask_for_token: bool = False,
    read_only: bool = False,
    sync: BackgroundSync | None = None,
) -> ASGIApp:
    """The pages, and any further `routes`. All but the `open_paths` need the token and one of the `allowed_hosts`.

    A host is a name or address on any port, or "*". With `ask_for_token`, a browser that lacks the token gets a
    form for it. With `sync`, opening a page looks for new history; the caller stops it.
    """
    app = Starlette(
        routes=[*routes, *ROUTES, Mount("/static", _Assets())],
        lifespan=lifespan,
        exception_handlers={404: _no_such_page, 500: _crashed},
    )
    app.state.site = Site(settings, viewer, read_only, sync)
    return Guard(app, token, allowed_hosts, open_paths, ask_for_token)


class _Assets(StaticFiles):
    def __init__(self) -> None:
        # Windows takes these from its registry, where they are often wrong, and a browser then refuses the files.
        mimetypes.add_type("text/javascript", ".js")
        mimetypes.add_type("text/css", ".css")
        super().__init__(packages=[("chronicle.web", "static")])

    def file_response(self, *args: Any, **options: Any) -> Response:
        response = super().file_response(*args, **options)
        response.headers["Cache-Control"] = "no-cache"  # Kept, unlike history, but checked against an upgrade.
        return response


def _no_such_page(request: Request, error: Exception) -> Response:
    return failure(request, "There is no page at this address. Check the link.", 404)


def _crashed(request: Request, error: Exception) -> Response:
    return failure(request, "Chronicle met a fault of its own. The details are in the terminal that runs it.", 500)
