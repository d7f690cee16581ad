"""The site as an ASGI app, behind its guard."""

from collections.abc import Collection, Sequence

from starlette.applications import Starlette
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Lifespan

from chronicle.archive.privacy import Viewer
from chronicle.settings import Settings
from chronicle.sync.background import BackgroundSync
from chronicle.web.guard import LOOPBACK, Guard
from chronicle.web.site import Site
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
    app = Starlette(routes=[*routes, *ROUTES], lifespan=lifespan)
    app.state.site = Site(settings, viewer, read_only, sync)
    return Guard(app, token, allowed_hosts, open_paths, ask_for_token)
