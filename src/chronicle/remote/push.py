"""Sending history to a hub over HTTP."""

import ssl
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from urllib.parse import SplitResult, quote, urlsplit

from chronicle import limits, network
from chronicle.errors import ChronicleError, UsageError
from chronicle.ingest.report import Progress
from chronicle.remote import protocol
from chronicle.remote.protocol import INGEST_PATH, TOKEN_VARIABLE, BatchResult, Expected, Wanted
from chronicle.remote.send import Outbox, Transfer
from chronicle.settings import Settings

_CONNECT_SECONDS = 15
_REPLY_SECONDS = 600  # The hub may be busy with other machines' batches.
_HOW_TO_RESUME = "Run the push again: it continues from what the hub has stored."


def parse_hub_url(url: str, allow_http: bool = False) -> SplitResult:
    try:
        address = urlsplit(url.strip())
        host = (address.hostname or "").encode("idna")
        is_valid = address.scheme in ("http", "https") and host and min(host) > ord(" ") and address.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise UsageError("That is not a hub's URL. Give one such as https://hub.example.com or http://127.0.0.1:8750.")
    if "@" in address.netloc or address.query:
        raise UsageError(f"Give the hub's URL with no password or query. The token goes in {TOKEN_VARIABLE}.")
    if address.scheme == "http" and not allow_http and not network.is_loopback(address.hostname or ""):
        raise UsageError(
            f"Plain HTTP would expose your token and history on the network between here and {address.hostname}. "
            "Use https://, or --allow-http if that network is itself encrypted, as a VPN is."
        )
    return address


def push(settings: Settings, hub: SplitResult, token: str, progress: Progress | None = None) -> Transfer:
    outbox = Outbox(settings)
    transfer = Transfer(outbox.offers, _request(hub, token, protocol.encode(outbox.offers), Wanted))
    for frame in _prefetch(outbox.batches(transfer.wanted.ids)):
        transfer.add_batch(frame, _request(hub, token, frame, BatchResult))
        if progress:
            progress(transfer.sent, len(transfer.wanted.ids))
    transfer.too_large = outbox.too_large
    return transfer


def _prefetch(frames: Iterator[bytes]) -> Iterator[bytes]:
    """Build each frame in a thread while the caller waits for the hub to store the one before it."""
    with ThreadPoolExecutor(max_workers=1) as executor:
        upcoming = executor.submit(next, frames, b"")
        while frame := upcoming.result():
            upcoming = executor.submit(next, frames, b"")
            yield frame


def _request(hub: SplitResult, token: str, frame: bytes, expected: type[Expected]) -> Expected:
    url, path = hub.geturl(), quote(hub.path.rstrip("/").removesuffix(INGEST_PATH), "/%") + INGEST_PATH
    try:
        reply = network.post(
            f"{hub.scheme}://{hub.netloc}{path}",
            frame,
            {"Authorization": f"Bearer {token}", "Content-Type": protocol.MEDIA_TYPE},
            connect_timeout=_CONNECT_SECONDS,
            timeout=_REPLY_SECONDS,
            max_reply_bytes=protocol.MAX_FRAME_BYTES,
            use_proxy=False,  # The token must go to this address alone.
        )
    except network.RequestError as error:
        if error.connected:
            raise ChronicleError(f"Lost the connection to {url} ({str(error)[:200]}). {_HOW_TO_RESUME}") from error
        raise ChronicleError(f"Can't reach the hub at {url}: {_explain_connection_error(error)}") from error
    if reply.status != HTTPStatus.OK:
        raise ChronicleError(_explain_refusal(url, reply))
    if reply.media_type != protocol.MEDIA_TYPE:
        raise ChronicleError(f"The server at {url} is not a Chronicle hub. Check the URL.")
    return protocol.expect(expected, protocol.decode(reply.body))


def _explain_connection_error(error: network.RequestError) -> str:
    if isinstance(error.cause, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted ({error.cause.verify_message}). "
            "If you issued it yourself, set SSL_CERT_FILE to your authority's certificate."
        )
    if isinstance(error.cause, ssl.SSLError):
        return (
            f"TLS failed ({error.cause.reason}). The hub speaks plain HTTP, so https:// needs a proxy in front of it."
        )
    return f"{error}. Check the URL, and that the hub is running."


def _explain_refusal(url: str, reply: network.HttpReply) -> str:
    status, hub = reply.status, f"The hub at {url}"
    if status == HTTPStatus.UNAUTHORIZED:
        return f"{hub} refused the token. Set {TOKEN_VARIABLE} to the one that the hub was started with."
    if 300 <= status < 400:
        target = reply.headers.get("location", "")[:200]
        return f"{hub} redirects to {target}. A push follows no redirect: if you trust that address, push to it."
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
        return f"The server at {url} is not a Chronicle hub (HTTP {status}). Check the URL."
    if reply.media_type == "text/plain":  # The hub's own refusals are plain text, and a proxy's are HTML.
        return f"{hub} answered HTTP {status}: {reply.body[:500].decode(errors='replace').strip()}"
    if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        limit = f"{protocol.MAX_FRAME_BYTES // limits.MB}m"
        return f"A proxy at {url} refused a batch as too large. In nginx, set `client_max_body_size {limit}`."
    return f"{hub} answered HTTP {status} {reply.reason[:100]}. Check that it is running at that URL. {_HOW_TO_RESUME}"
