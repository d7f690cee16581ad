"""The page for a browser that lacks the token. It can fetch nothing, so it carries its own style."""

import base64
import hashlib

from markupsafe import Markup
from starlette.responses import HTMLResponse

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
