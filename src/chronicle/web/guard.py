"""Access control: a request needs the token and an expected host name, and must not come from another site."""

import base64
import hashlib
import hmac
from collections.abc import Collection
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from markupsafe import Markup
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from chronicle.web.templating import TEMPLATES

SIGN_IN = "/sign-in"


LOOPBACK = ("127.0.0.1", "localhost", "::1")
ANY_HOST = ("*",)

_MAX_FORM_BYTES = 16 * 1024
_COOKIE_SECONDS = 30 * 24 * 3600
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # With `no-referrer`, our own forms would be sent with `Origin: null`.
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


class Guard:
    """ASGI middleware. The token is sent as a bearer token, or once in a link or form, which sets a cookie."""

    def __init__(
        self, app: ASGIApp, token: str, allowed_hosts: Collection[str], open_paths: Collection[str], ask_for_token: bool
    ) -> None:
        if not token:
            raise ValueError("An empty token would let everyone in.")
        self._app, self._token = app, token
        self._hosts = {_host_name(f"[{each}]" if _is_bare_ipv6(each) else each) for each in allowed_hosts} - {""}
        self._open_paths, self._ask_for_token = open_paths, ask_for_token
        # A browser sends its cookies to every port of a host, so ours must not give the token away.
        self._cookie = hmac.new(token.encode(errors="replace"), b"cookie", hashlib.sha256).hexdigest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif scope["type"] == "http":
            await self._guard(Request(scope, receive), send)
        else:
            await send({"type": "websocket.close"})

    async def _guard(self, request: Request, send: Send) -> None:
        sets_cookie = False

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                if sets_cookie:
                    headers.append("Set-Cookie", self._cookie_header(request))
            await send(message)

        path, query_token = request.scope["path"], _pop_query_token(request.scope)
        handler: ASGIApp = self._app
        if path in self._open_paths:
            pass
        elif refusal := self._refusal(request):
            handler = PlainTextResponse(f"{refusal}\n", 403)
        elif self._ask_for_token and path == SIGN_IN and request.method == "POST":
            form = await _read_small_form(request)
            sets_cookie = _tokens_match(form.get("token", "").strip(), self._token)
            target = _local_path(form.get("next", ""))
            handler = RedirectResponse(target, 303) if sets_cookie else locked_page(target, wrong_token=True)
        elif _tokens_match(query_token, self._token):
            sets_cookie = True
        elif not self._is_authenticated(request):
            handler = self._unauthorized(request)
        await handler(request.scope, request.receive, send_with_headers)

    def _refusal(self, request: Request) -> str:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if "*" not in self._hosts and _host_name(host) not in self._hosts:
            return "Chronicle doesn't answer to this host name. Use the address that it printed when it started."
        # A proxy may have rewritten `Host`, so trust the browser's Sec-Fetch-Site header. No page can forge it.
        site = request.headers.get("sec-fetch-site", "none")
        is_followed_link = request.method == "GET" and request.headers.get("sec-fetch-dest") == "document"
        foreign_origin = origin is not None and origin.partition("://")[2].lower() != host.lower()
        if site != "same-origin" and (foreign_origin or (site != "none" and not is_followed_link)):
            return "Chronicle doesn't answer requests that another site makes."
        return ""

    def _is_authenticated(self, request: Request) -> bool:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and _tokens_match(bearer.strip(), self._token):
            return True
        return _tokens_match(request.cookies.get(_cookie_name(request), ""), self._cookie)

    def _unauthorized(self, request: Request) -> Response:
        if "text/html" not in request.headers.get("accept", ""):
            advice = "The token is missing or wrong. Send it as `Authorization: Bearer TOKEN`.\n"
            return PlainTextResponse(advice, 401, {"WWW-Authenticate": "Bearer"})
        query = request.scope["query_string"].decode("latin-1")
        address = quote(request.scope["path"]) + (f"?{query}" if query else "")
        return locked_page(_local_path(address) if self._ask_for_token else None)

    def _cookie_header(self, request: Request) -> str:
        attributes = ["Path=/", "HttpOnly", "SameSite=Lax", f"Max-Age={_COOKIE_SECONDS}"]
        # These headers can be forged, but that only makes the cookie stricter.
        claims = (request.scope["scheme"], request.headers.get("x-forwarded-proto"), request.headers.get("origin"))
        if any(each and each.startswith("https") for each in claims):
            attributes.append("Secure")
        return "; ".join([f"{_cookie_name(request)}={self._cookie}", *attributes])


def locked_page(next_url: str | None, wrong_token: bool = False) -> HTMLResponse:
    """The page for a browser without the token. With `next_url`, it has a form for the token that leads there."""
    # The style is inline, because this page can't fetch anything without the token.
    style = TEMPLATES.get_template("locked.css").render()
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; style-src 'sha256-{digest}'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )
    page = TEMPLATES.get_template("locked.html").render(
        style=Markup(style), action=SIGN_IN, next_url=next_url, wrong_token=wrong_token
    )
    return HTMLResponse(page, 401, {"Content-Security-Policy": policy, "WWW-Authenticate": "Bearer"})


def _tokens_match(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode(errors="replace"))


def _is_bare_ipv6(name: str) -> bool:
    return name.count(":") > 1 and "[" not in name


def _host_name(host: str) -> str:
    """The host without its port, or "" if it is not a plain host name or address."""
    try:
        parts = urlsplit(f"//{host}")
    except ValueError:
        return ""
    return (parts.hostname or "") if parts.netloc == host and "@" not in host else ""


def _cookie_name(request: Request) -> str:
    """The name has the port in it, so that two servers on one machine have separate cookies."""
    _, port = request.scope.get("server") or ("", 0)
    return f"chronicle-{port}"


def _pop_query_token(scope: Scope) -> str:
    """Remove the token from the query string and return it, so that no link or log can repeat it."""
    pairs = parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True)
    tokens = [value for name, value in pairs if name == "token"]
    if tokens:
        scope["query_string"] = urlencode([pair for pair in pairs if pair[0] != "token"]).encode()
    return tokens[-1] if tokens else ""


async def _read_small_form(request: Request) -> dict[str, str]:
    """A large form is read as empty, because anyone can send one."""
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_FORM_BYTES:
            return {}
    return dict(parse_qsl(body.decode(errors="replace")))


def _local_path(wanted: str) -> str:
    is_own = wanted.startswith("/") and wanted[1:2] not in ("/", "\\") and wanted.isprintable()
    return wanted if is_own and not wanted.startswith(SIGN_IN) else "/"
