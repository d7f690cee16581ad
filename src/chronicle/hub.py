"""The hub as one ASGI app: the page, `/mcp`, `/ingest` and `/health`, behind the page's guard."""

import logging

import anyio
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from chronicle.archive.database import connect
from chronicle.archive.privacy import Viewer
from chronicle.errors import ChronicleError, describe_error
from chronicle.remote import protocol, receive
from chronicle.remote.protocol import Offers, TransferBatch
from chronicle.remote.push import INGEST
from chronicle.remote.receive import SameMachineError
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


_log = logging.getLogger(__name__)


class Ingest:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # The archive has one writer anyway, and so only one batch at a time is unpacked in memory.
        self._in_turn = anyio.CapacityLimiter(1)

    async def post(self, request: Request) -> Response:
        try:
            answer = await anyio.to_thread.run_sync(self._answer, await _body(request), limiter=self._in_turn)
        except ClientDisconnect:
            return Response(status_code=400)
        except protocol.TooLargeError as error:
            return _refusal(error, 413)
        except (protocol.MalformedError, SameMachineError) as error:
            return _refusal(error, 400)
        except (ChronicleError, OSError) as error:
            return _refusal(error, 503)
        return Response(answer, media_type=protocol.MEDIA_TYPE)

    def _answer(self, frame: bytes) -> bytes:
        settings = self._settings.reloaded()
        message = protocol.decode(frame)
        if isinstance(message, Offers):
            return protocol.encode(receive.choose(settings, message))
        batch = protocol.expect(TransferBatch, message)
        stored = receive.store(settings, batch)
        _log.info("From %s: %d added, %d updated", batch.sender.name, stored.added, stored.updated)
        return protocol.encode(stored)


async def _body(request: Request) -> bytes:
    if int(request.headers.get("content-length", 0)) > protocol.FRAME_BYTES:
        raise protocol.TooLargeError
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > protocol.FRAME_BYTES:
            raise protocol.TooLargeError
    return bytes(body)


def _refusal(error: ChronicleError | OSError, status: int) -> Response:
    _log.warning("Refused a push: %s", describe_error(error))
    return PlainTextResponse(f"{describe_error(error)}\n", status)
