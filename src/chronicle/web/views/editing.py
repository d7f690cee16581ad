"""Changing a conversation's title, type and tags."""

from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from chronicle.archive.naming import resolve
from chronicle.archive.reading import open_archive
from chronicle.errors import ChronicleError
from chronicle.saved.annotating import Edit, annotate
from chronicle.web.site import Site, failure, status_of


async def edit(request: Request) -> Response:
    site: Site = request.app.state.site
    if site.read_only:
        return failure(request, "This site is read-only. Edit the conversation on the machine that it came from.", 403)
    form = dict(parse_qsl((await request.body()).decode(errors="replace"), keep_blank_values=True))
    try:
        chat_id = await run_in_threadpool(_apply, site, request.path_params["name"], _difference(form))
    except ChronicleError as error:
        return failure(request, str(error), status_of(error))
    return RedirectResponse(f"/c/{chat_id}", 303)


def _apply(site: Site, name: str, change: Edit) -> str:
    settings = site.settings.reloaded()
    with open_archive(settings, site.viewer) as archive:
        chat = resolve(archive, name)
    annotate(settings, chat.id, change)
    return chat.id


def _difference(form: dict[str, str]) -> Edit:
    """Only what the person changed. The rest was shown masked, and others may have edited it since."""

    def changed(name: str) -> str | None:
        return form.get(name) if form.get(name) != form.get(f"old_{name}") else None

    def tags(name: str) -> dict[str, str]:
        typed = (each.strip().lstrip("#") for each in form.get(name, "").split(","))
        return {tag.casefold(): tag for tag in typed if tag}

    old, new = tags("old_tags"), tags("tags")
    return Edit(
        title=changed("title"),
        type=changed("type"),
        add_tags=[tag for key, tag in new.items() if key not in old],
        remove_tags=[tag for key, tag in old.items() if key not in new],
        note=form.get("note", "").strip(),
    )


ROUTES = [Route("/c/{name}/edit", edit, methods=["POST"])]
