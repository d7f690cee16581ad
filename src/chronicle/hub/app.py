"""The hub as one ASGI app: the page, `/mcp`, `/ingest` and `/health`, behind the page's guard."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from chronicle.archive.database import connect
from chronicle.archive.privacy import Viewer
from chronicle.exchange.pushing import INGEST
from chronicle.hub.ingest import Ingest
from chronicle.server.http import HttpServer
from chronicle.settings import Settings
from chronicle.web import app as web
from chronicle.web.guard import ANY_HOST

HEALTH = "/health"


def create_app(settings: Settings, token: str) -> ASGIApp:
    with connect(settings):  # An archive that can't be used should stop the start, not the first push.
        server = HttpServer(settings.reloaded())
    routes = [Route(HEALTH, _health), Route(INGEST, Ingest(settings).post, methods=["POST"]), *server.routes]
    return web.create_app(
        settings.reloaded(),
        token,
        viewer=Viewer("elsewhere"),
        # A proxy may pass on any name. A page that rebinds its own name to the hub still lacks the token.
        allowed_hosts=ANY_HOST,
        routes=routes,
        open_paths=[HEALTH],
        lifespan=lambda app: server.running(),
        ask_for_token=True,
        read_only=True,
        sync=server.sync,
    )


async def _health(request: Request) -> Response:
    return JSONResponse({"status": "ok"})
