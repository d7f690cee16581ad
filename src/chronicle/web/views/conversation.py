"""One conversation. The page holds a window of it, and all else is fetched when it is wanted."""

from msgspec import Struct
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from chronicle.archive.naming import resolve
from chronicle.archive.reading import Chat, Entry
from chronicle.errors import NotFoundError
from chronicle.render.resume import can_resume, resume_command
from chronicle.search.hits import Results
from chronicle.search.query import parse
from chronicle.web import transcript
from chronicle.web.choices import choices
from chronicle.web.site import Visit, view, whole_number
from chronicle.web.templating import is_note
from chronicle.web.transcript import SHOWN_CHARS, WINDOW_TURNS
from chronicle.web.views.notes import origin_of

_TURNS_BEFORE_A_HIT = 8
_STEPS_AT_ONCE = 100
_LEAD_CHARS = 2000


class Excerpt(Struct, frozen=True):
    text: str
    is_cut: bool


class Reading:
    """What the templates need to show any piece of a conversation."""

    steps_at_once = _STEPS_AT_ONCE

    def __init__(self, visit: Visit) -> None:
        self.chat: Chat = resolve(visit.archive, visit.text("name"))
        self.url = f"/c/{self.chat.id}"
        self.target = visit.text("at")
        self._words = parse(visit.text("q")).words
        self.marks = Results([], terms=frozenset(self._words))

    def excerpt(self, entry: Entry) -> Excerpt:
        """Of a long message, its start; or, if it is the hit, the stretch in which the query's words first occur."""
        start = 0
        if len(entry.text) > SHOWN_CHARS and str(entry.number) == self.target:
            lowered = entry.text.lower()
            match = max((lowered.find(word) for word in self._words.values()), default=0)
            start = match - _LEAD_CHARS if match > SHOWN_CHARS - _LEAD_CHARS else 0
        return Excerpt(entry.text[start : start + SHOWN_CHARS], len(entry.text) > SHOWN_CHARS)


@view
def page(visit: Visit) -> Response:
    reading = Reading(visit)
    chat, at = reading.chat, _turn_of(reading.target or "1")
    return visit.render(
        "conversation.html",
        reading=reading,
        turns=transcript.window(visit.archive, chat, at, _TURNS_BEFORE_A_HIT, WINDOW_TURNS),
        resume=resume_command(chat) if can_resume(chat) else "",
        origin=origin_of(visit.archive, chat) if is_note(chat) else None,
        choices=choices(visit.archive),
    )


@view
def messages(visit: Visit) -> Response:
    """The window that starts at a turn, or the one that ends there."""
    reading, at, going = Reading(visit), visit.number("turn"), visit.text("going")
    before, after = (WINDOW_TURNS, 0) if going == "back" else (0, WINDOW_TURNS)
    turns = transcript.window(visit.archive, reading.chat, at, before, after)
    return visit.render("parts/window.html", reading=reading, turns=turns, going=going)


@view
def outline(visit: Visit) -> Response:
    reading = Reading(visit)
    return visit.render("parts/outline.html", reading=reading, parts=transcript.outline(visit.archive, reading.chat))


@view
def steps(visit: Visit) -> Response:
    reading, start = Reading(visit), visit.number("start")
    run, _ = _locate(visit, reading.chat)
    return visit.render("parts/steps.html", reading=reading, run=run, start=start, going=visit.text("going"))


@view
def step(visit: Visit) -> Response:
    reading = Reading(visit)
    run, place = _locate(visit, reading.chat)
    positions = {entry.position for entry in run.steps[place].entries}
    keys = {entry.key for entry in run.steps[place].entries}
    turn = run.first.turn
    entries = visit.archive.entries(reading.chat, turn, turn, bulk=True, wanted=lambda message: message.key in keys)
    return visit.render("parts/step.html", reading=reading, entries=[e for e in entries if e.position in positions])


@view
def whole_text(visit: Visit) -> Response:
    chat, number = resolve(visit.archive, visit.text("name")), visit.text("number")
    turn = _turn_of(number)
    for entry in visit.archive.entries(chat, turn, turn, bulk=True):
        if str(entry.number) == number:
            return PlainTextResponse(entry.text.encode(errors="replace"))
    raise _missing(number)


def _locate(visit: Visit, chat: Chat) -> tuple[transcript.Run, int]:
    number = visit.text("number")
    for turn in transcript.turns(visit.archive, chat, _turn_of(number), _turn_of(number)):
        for run in turn.runs:
            if (place := run.place_of(number)) is not None:
                return run, place
    raise _missing(number)


def _turn_of(number: str) -> int:
    return whole_number(number.partition(".")[0])


def _missing(number: str) -> NotFoundError:
    return NotFoundError(f"This conversation has no message {number[:30]}. It may have changed: reload the page.")


ROUTES = [
    Route("/c/{name}", page),
    Route("/c/{name}/messages", messages),
    Route("/c/{name}/outline", outline),
    Route("/c/{name}/steps/{number}", steps),
    Route("/c/{name}/step/{number}", step),
    Route("/c/{name}/text/{number}", whole_text),
]
