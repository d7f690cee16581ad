"""Sending history to a hub over HTTP."""

import http.client
import ipaddress
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from urllib.parse import SplitResult, quote, urlsplit

from chronicle.errors import ChronicleError, UsageError
from chronicle.ingest.report import Progress
from chronicle.remote import protocol
from chronicle.remote.protocol import BatchResult, Wanted
from chronicle.remote.send import Outbox, Transfer
from chronicle.settings import Settings

INGEST = "/ingest"

_CONNECT_SECONDS = 15
_ANSWER_SECONDS = 600  # The hub may be busy with other machines' batches.
_RESUME = "Run the push again: it carries on from what the hub has stored."


def hub_address(url: str, allow_http: bool = False) -> SplitResult:
    try:
        parts = urlsplit(url.strip())
        host = (parts.hostname or "").encode("idna")
        is_valid = parts.scheme in ("http", "https") and host and min(host) > ord(" ") and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise UsageError("That is not a hub's URL. Give one such as https://hub.example.com or http://127.0.0.1:8750.")
    if "@" in parts.netloc or parts.query:
        raise UsageError(f"Give the hub's URL with no password or query. The token goes in {protocol.VARIABLE}.")
    if parts.scheme == "http" and not allow_http and not is_loopback(parts.hostname or ""):
        raise UsageError(
            f"Plain HTTP would show your token and history to the network on the way to {parts.hostname}. "
            "Use https://, or --allow-http if that network is itself encrypted, as a VPN is."
        )
    return parts


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def push(settings: Settings, address: SplitResult, token: str, progress: Progress | None = None) -> Transfer:
    hub, outbox = _Hub(address, token), Outbox(settings)
    with hub.posted(protocol.encode(outbox.offers)) as connection:
        transfer = Transfer(outbox.offers, hub.answer(connection, Wanted), progress)
    batches = outbox.batches(transfer.wanted.ids)
    frame = next(batches, None)
    while frame:
        with hub.posted(frame) as connection:
            following = next(batches, None)  # Made while the hub stores this one.
            transfer.count(frame, hub.answer(connection, BatchResult))
        frame = following
    transfer.too_large = outbox.too_large
    return transfer


class _Hub:
    """On `http.client`, which follows no redirect and uses no proxy: the token goes to this address alone."""

    def __init__(self, address: SplitResult, token: str) -> None:
        self._address = address
        self._url = address.geturl()
        self._path = quote(address.path.rstrip("/").removesuffix(INGEST), "/%") + INGEST
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": protocol.MEDIA_TYPE}
        self._tls = ssl.create_default_context() if address.scheme == "https" else None

    @contextmanager
    def posted(self, frame: bytes) -> Iterator[http.client.HTTPConnection]:
        """A connection each, since a server may close an idle one while the next batch is made."""
        with closing(self._connect()) as connection:
            # A refusal may come before the whole body has gone. The answer then says more than this error does.
            with suppress(OSError):
                connection.request("POST", self._path, frame, self._headers)
            yield connection

    def answer(self, connection: http.client.HTTPConnection, expected: type[protocol.M]) -> protocol.M:
        try:
            with connection.getresponse() as reply:
                body = reply.read(protocol.FRAME_BYTES)
        except (OSError, http.client.HTTPException) as error:
            raise ChronicleError(f"The hub at {self._url} broke off ({str(error)[:200]}). {_RESUME}") from error
        if reply.status != http.client.OK:
            raise ChronicleError(self._refusal(reply, body))
        if reply.headers.get_content_type() != protocol.MEDIA_TYPE:
            raise ChronicleError(f"What answers at {self._url} is not a Chronicle hub. Check the URL.")
        return protocol.expect(expected, protocol.decode(body))

    def _connect(self) -> http.client.HTTPConnection:
        host = self._address.netloc
        connection = (
            http.client.HTTPSConnection(host, timeout=_CONNECT_SECONDS, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(host, timeout=_CONNECT_SECONDS)
        )
        try:
            connection.connect()
        except OSError as error:
            connection.close()
            raise ChronicleError(f"Can't reach the hub at {self._url}: {_connection_advice(error)}") from error
        connection.sock.settimeout(_ANSWER_SECONDS)
        return connection

    def _refusal(self, reply: http.client.HTTPResponse, body: bytes) -> str:
        status, hub = reply.status, f"The hub at {self._url}"
        if status == http.client.UNAUTHORIZED:
            return f"{hub} refused the token. Set {protocol.VARIABLE} to the one that the hub was started with."
        if 300 <= status < 400:
            target = reply.headers.get("Location", "")[:200]
            return f"{hub} redirects to {target}. The token follows no redirect: if you trust that address, push to it."
        if status in (http.client.NOT_FOUND, http.client.METHOD_NOT_ALLOWED):
            return f"What answers at {self._url} is not a Chronicle hub (HTTP {status}). Check the URL."
        if reply.headers.get_content_type() == "text/plain":
            return f"{hub} answered HTTP {status}: {body[:500].decode(errors='replace').strip()}"
        if status == http.client.REQUEST_ENTITY_TOO_LARGE:
            limit = f"{protocol.FRAME_BYTES >> 20}m"
            return f"A proxy at {self._url} refused a batch for its size. In nginx, set `client_max_body_size {limit}`."
        return f"{hub} answered HTTP {status} {reply.reason[:100]}. Check the URL, and that the hub runs. {_RESUME}"


def _connection_advice(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted ({error.verify_message}). "
            "If you issued it yourself, name your authority's certificate in SSL_CERT_FILE."
        )
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason}). The hub itself speaks plain HTTP: https:// needs a proxy before it."
    return f"{error.strerror or error}. Check the URL, and that the hub is running."
