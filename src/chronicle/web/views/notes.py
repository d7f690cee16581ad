"""The knowledge notes that a model drew from conversations."""

from msgspec import Struct
from starlette.responses import Response
from starlette.routing import Route

from chronicle.archive.filters import Filters
from chronicle.archive.reading import Archive, Chat
from chronicle.knowledge.reading import drawn_from, notes
from chronicle.web.choices import choices
from chronicle.web.site import Visit, view

_AT_ONCE = 10


class Note(Struct, frozen=True):
    chat: Chat
    text: str
    origin: Chat | None  # The conversation that it was drawn from.


@view
def page(visit: Visit) -> Response:
    archive, skip = visit.archive, visit.number("skip")
    found = notes(archive, visit.filters.project)
    shown = [
        Note(each, archive.dialogue(each)[0].text, origin_of(archive, each)) for each in found[skip : skip + _AT_ONCE]
    ]
    return visit.render(
        "notes.html", notes=shown, total=len(found), skip=skip, at_once=_AT_ONCE, choices=choices(archive)
    )


def origin_of(archive: Archive, note: Chat) -> Chat | None:
    return next(iter(archive.chats(Filters(ids=(drawn_from(note),)))), None)


ROUTES = [Route("/notes", page)]
