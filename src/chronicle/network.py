"""The one way to send history over HTTP: a POST that follows no redirect, so a secret goes only where the user said."""

import ipaddress
import logging
from collections.abc import Mapping
from urllib.parse import urlsplit

from msgspec import Struct

from chronicle import __version__


class HttpReply(Struct, frozen=True):
    status: int
    reason: str
    headers: dict[str, str]  # With lower-case names.
    body: bytes

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "text/plain").partition(";")[0].strip().lower()


class RequestError(Exception):
    """A request got no complete reply. The caller words this for the user."""

    def __init__(self, cause: BaseException, *, connected: bool) -> None:
        super().__init__(getattr(cause, "strerror", None) or str(cause))
        self.cause = cause  # The operating system's or TLS library's error, if there is one.
        self.connected = connected  # Whether the server may have received the request.


def post(
    url: str,
    body: bytes,
    headers: Mapping[str, str],
    *,
    connect_timeout: float,
    timeout: float,
    max_reply_bytes: int,
    use_proxy: bool,
) -> HttpReply:
    """Send the request on a new connection, and return the reply with its body cut at `max_reply_bytes`."""
    import ssl

    import httpx2  # Slow to import, and most processes never send a request.

    logging.getLogger("httpx2").setLevel(logging.WARNING)  # It would log each URL, whose query may contain a key.
    try:
        client = httpx2.Client(
            # A compressed reply could expand far beyond the limit, so ask for none and read the raw bytes.
            headers={"User-Agent": f"chronicle/{__version__}", "Accept-Encoding": "identity"},
            timeout=httpx2.Timeout(timeout, connect=connect_timeout),
            follow_redirects=False,
            trust_env=False,
            proxy=_proxy_for(url) if use_proxy else None,
            verify=ssl.create_default_context(),  # It trusts the system's authorities, and SSL_CERT_FILE.
        )
    except (ValueError, ImportError, httpx2.InvalidURL) as error:
        cause = ValueError("the configured proxy is not an http:// or https:// address")
        raise RequestError(cause, connected=False) from error
    try:
        with client, client.stream("POST", url, content=body, headers=headers) as response:
            content = bytearray()
            for chunk in response.iter_raw():
                content += chunk[: max_reply_bytes - len(content)]
                if len(content) == max_reply_bytes:
                    break
            return HttpReply(response.status_code, response.reason_phrase, dict(response.headers), bytes(content))
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, httpx2.InvalidURL) as error:
        raise RequestError(_underlying_error(error), connected=False) from error
    except (httpx2.HTTPError, OSError) as error:
        raise RequestError(_underlying_error(error), connected=True) from error


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _proxy_for(url: str) -> str | None:
    """Look up this URL's proxy. httpx2's own lookup fails on a SOCKS proxy in ALL_PROXY, even one that it won't use."""
    from urllib.request import getproxies, proxy_bypass

    address = urlsplit(url)
    proxy = getproxies().get(address.scheme)
    if not proxy or proxy_bypass(address.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _underlying_error(error: BaseException) -> BaseException:
    """Return the `OSError` that httpx2 wrapped, or else its own error."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, OSError):
        cause = cause.__cause__ or cause.__context__
    return cause or error
