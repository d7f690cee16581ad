"""`/ingest`: the receiver's half of the exchange, over HTTP."""

import logging

import anyio
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response

from chronicle.errors import ChronicleError, explanation
from chronicle.exchange import frames, receiving
from chronicle.exchange.machines import SameMachineError
from chronicle.exchange.messages import Batch, Offers
from chronicle.settings import Settings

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
        except frames.TooLargeError as error:
            return _refusal(error, 413)
        except (frames.MalformedError, SameMachineError) as error:
            return _refusal(error, 400)
        except (ChronicleError, OSError) as error:
            return _refusal(error, 503)
        return Response(answer, media_type=frames.MEDIA_TYPE)

    def _answer(self, frame: bytes) -> bytes:
        settings = self._settings.reloaded()
        message = frames.decode(frame)
        if isinstance(message, Offers):
            return frames.encode(receiving.choose(settings, message))
        batch = frames.expect(Batch, message)
        stored = receiving.store(settings, batch)
        _log.info("From %s: %d added, %d updated", batch.sender.name, stored.added, stored.updated)
        return frames.encode(stored)


async def _body(request: Request) -> bytes:
    if int(request.headers.get("content-length", 0)) > frames.FRAME_BYTES:
        raise frames.TooLargeError
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > frames.FRAME_BYTES:
            raise frames.TooLargeError
    return bytes(body)


def _refusal(error: ChronicleError | OSError, status: int) -> Response:
    _log.warning("Refused a push: %s", explanation(error))
    return PlainTextResponse(f"{explanation(error)}\n", status)
