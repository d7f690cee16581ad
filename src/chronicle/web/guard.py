"""Who gets in: the holder of the token, at an expected address, and never on behalf of another site."""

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


def locked_page(then: str | None, was_wrong: bool = False) -> HTMLResponse:
    """With `then`, it asks for the token in a form, and goes on to that address."""
    style = TEMPLATES.get_template("locked.css").render()
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; style-src 'sha256-{digest}'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )
    page = TEMPLATES.get_template("locked.html").render(
        style=Markup(style), action=SIGN_IN, then=then, was_wrong=was_wrong
    )
    return HTMLResponse(page, 401, {"Content-Security-Policy": policy, "WWW-Authenticate": "Bearer"})


LOOPBACK = ("127.0.0.1", "localhost", "::1")
ANY_HOST = ("*",)

_FORM_BYTES = 16 * 1024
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
    """ASGI middleware. The token comes as a bearer, or once by link or form, after which a cookie stands for it."""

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

        path, linked = request.scope["path"], _take_token(request.scope)
        answer: ASGIApp = self._app
        if path in self._open_paths:
            pass
        elif refusal := self._refusal(request):
            answer = PlainTextResponse(f"{refusal}\n", 403)
        elif self._ask_for_token and path == SIGN_IN and request.method == "POST":
            form = await _small_form(request)
            sets_cookie = _same(form.get("token", "").strip(), self._token)
            target = _own_address(form.get("next", ""))
            answer = RedirectResponse(target, 303) if sets_cookie else locked_page(target, was_wrong=True)
        elif _same(linked, self._token):
            sets_cookie = True
        elif not self._is_known(request):
            answer = self._unauthorized(request)
        await answer(request.scope, request.receive, send_with_headers)

    def _refusal(self, request: Request) -> str:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if "*" not in self._hosts and _host_name(host) not in self._hosts:
            return "Chronicle doesn't answer to this host name. Use the address that it printed when it started."
        # Only a browser's own word counts where a proxy has rewritten `Host`. No page can forge this header.
        site = request.headers.get("sec-fetch-site", "none")
        is_followed_link = request.method == "GET" and request.headers.get("sec-fetch-dest") == "document"
        foreign_origin = origin is not None and origin.partition("://")[2].lower() != host.lower()
        if site != "same-origin" and (foreign_origin or (site != "none" and not is_followed_link)):
            return "Chronicle doesn't answer requests that another site makes."
        return ""

    def _is_known(self, request: Request) -> bool:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and _same(bearer.strip(), self._token):
            return True
        return _same(request.cookies.get(_cookie_name(request), ""), self._cookie)

    def _unauthorized(self, request: Request) -> Response:
        if "text/html" not in request.headers.get("accept", ""):
            advice = "The token is missing or wrong. Send it as `Authorization: Bearer TOKEN`.\n"
            return PlainTextResponse(advice, 401, {"WWW-Authenticate": "Bearer"})
        query = request.scope["query_string"].decode("latin-1")
        address = quote(request.scope["path"]) + (f"?{query}" if query else "")
        return locked_page(_own_address(address) if self._ask_for_token else None)

    def _cookie_header(self, request: Request) -> str:
        marks = ["Path=/", "HttpOnly", "SameSite=Lax", f"Max-Age={_COOKIE_SECONDS}"]
        # Anyone may claim TLS: all it gains them is a stricter cookie.
        claims = (request.scope["scheme"], request.headers.get("x-forwarded-proto"), request.headers.get("origin"))
        if any(each and each.startswith("https") for each in claims):
            marks.append("Secure")
        return "; ".join([f"{_cookie_name(request)}={self._cookie}", *marks])


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode(errors="replace"))


def _is_bare_ipv6(name: str) -> bool:
    return name.count(":") > 1 and "[" not in name


def _host_name(host: str) -> str:
    """Without its port, or "" if it is no plain host."""
    try:
        parts = urlsplit(f"//{host}")
    except ValueError:
        return ""
    return (parts.hostname or "") if parts.netloc == host and "@" not in host else ""


def _cookie_name(request: Request) -> str:
    """Two servers on one machine each keep their own."""
    _, port = request.scope.get("server") or ("", 0)
    return f"chronicle-{port}"


def _take_token(scope: Scope) -> str:
    """Out of the query, so that no link on a page and no log can repeat it."""
    pairs = parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True)
    tokens = [value for name, value in pairs if name == "token"]
    if tokens:
        scope["query_string"] = urlencode([pair for pair in pairs if pair[0] != "token"]).encode()
    return tokens[-1] if tokens else ""


async def _small_form(request: Request) -> dict[str, str]:
    """Empty if it is large, since anyone can send it."""
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _FORM_BYTES:
            return {}
    return dict(parse_qsl(body.decode(errors="replace")))


def _own_address(wanted: str) -> str:
    is_own = wanted.startswith("/") and wanted[1:2] not in ("/", "\\") and wanted.isprintable()
    return wanted if is_own and not wanted.startswith(SIGN_IN) else "/"
