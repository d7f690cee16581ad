"""Running an ASGI app on a port until the person stops it."""

import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlencode

import uvicorn
from starlette.types import ASGIApp

from chronicle.errors import ChronicleError

_GRACE_SECONDS = 3


def serve(
    app: ASGIApp, port: int, *, bind: str = "127.0.0.1", token: str = "", then: Callable[[str], object] | None = None
) -> None:
    """Port 0 picks a free one. Prints the URL, with the token if one is given, and hands it to `then`."""
    with _listen(bind, port) as listener, suppress(KeyboardInterrupt):
        # Uvicorn raises the signal again once it has stopped. The default handler would skip all cleaning up.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        host = f"[{bind}]" if ":" in bind else bind
        url = f"http://{host}:{listener.getsockname()[1]}" + (f"/?{urlencode({'token': token})}" if token else "")
        print(url, flush=True)
        if then:
            then(url)
        config = uvicorn.Config(
            app,
            access_log=False,  # It would hold the token, and every query.
            log_config=None,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        uvicorn.Server(config).run([listener])


def _listen(bind: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((bind, port), family=socket.AF_INET6 if ":" in bind else socket.AF_INET)
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (while")[0]
        raise ChronicleError(
            f"Can't listen on {bind}, port {port}: {reason}. Check the address, or use --port 0 for any free port."
        ) from error
    # Asyncio does this only for sockets that it made. Without it, small replies wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
