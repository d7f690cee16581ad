"""The newest conversations."""

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from chronicle.archive.reading import open_archive
from chronicle.web.site import Site
from chronicle.web.templating import TEMPLATES


def browse(request: Request) -> Response:
    site: Site = request.app.state.site
    with open_archive(site.settings, site.viewer) as archive:
        return HTMLResponse(TEMPLATES.get_template("browse.html").render(chats=archive.chats(limit=50)))


ROUTES = [Route("/", browse)]
