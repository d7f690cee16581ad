"""A conversation as a file to keep, masked like the page."""

from starlette.responses import Response
from starlette.routing import Route

from chronicle.archive.naming import resolve
from chronicle.render.markdown import conversation_markdown
from chronicle.sources.exports.native import as_json
from chronicle.text.jsontext import dumps
from chronicle.web.site import Visit, view


@view
def markdown_file(visit: Visit) -> Response:
    chat = resolve(visit.archive, visit.text("name"))
    return _download(f"{chat.id}.md", conversation_markdown(chat, visit.archive.dialogue(chat)), "text/markdown")


@view
def json_file(visit: Visit) -> Response:
    chat = resolve(visit.archive, visit.text("name"))
    return _download(f"{chat.id}.json", dumps(as_json(visit.archive.conversation(chat)), 2), "application/json")


def _download(name: str, text: str, media_type: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(text.encode(errors="replace"), headers=headers, media_type=media_type)


ROUTES = [Route("/c/{name}/export.md", markdown_file), Route("/c/{name}/export.json", json_file)]
