"""One conversation. The page holds a window of it, and all else is fetched when it is wanted."""

from urllib.parse import parse_qsl

from msgspec import Struct
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from chronicle.api.handoff import resume_command
from chronicle.archive.naming import resolve
from chronicle.archive.reading import open_archive
from chronicle.errors import ChronicleError, NotFoundError
from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.render.conversation import conversation_markdown
from chronicle.saved.annotating import AnnotationUpdate, annotate
from chronicle.search.query import parse_query
from chronicle.search.results import SearchResults
from chronicle.sources.exports.native import as_json
from chronicle.text.encoding import dumps
from chronicle.web import transcript
from chronicle.web.site import PageRequest, Site, choices, failure, status_of, view, whole_number
from chronicle.web.templating import is_note
from chronicle.web.transcript import SHOWN_CHARS, WINDOW_TURNS
from chronicle.web.views.insights import origin_of

_TURNS_BEFORE_A_HIT = 8
_STEPS_AT_ONCE = 100
_LEAD_CHARS = 2000


class Excerpt(Struct, frozen=True):
    text: str
    is_cut: bool


class Reading:
    """What the templates need to show any piece of a conversation."""

    steps_at_once = _STEPS_AT_ONCE

    def __init__(self, visit: PageRequest) -> None:
        self.conversation: ConversationInfo = resolve(visit.archive, visit.text("name"))
        self.url = f"/c/{self.conversation.id}"
        self.target = visit.text("at")
        self._words = parse_query(visit.text("q")).words
        self.marks = SearchResults([], terms=frozenset(self._words))

    def excerpt(self, message: NumberedMessage) -> Excerpt:
        """Of a long message, its start; or, if it is the hit, the stretch in which the query's words first occur."""
        start = 0
        if len(message.text) > SHOWN_CHARS and str(message.number) == self.target:
            lowered = message.text.lower()
            match = max((lowered.find(word) for word in self._words.values()), default=0)
            start = match - _LEAD_CHARS if match > SHOWN_CHARS - _LEAD_CHARS else 0
        return Excerpt(message.text[start : start + SHOWN_CHARS], len(message.text) > SHOWN_CHARS)


@view
def page(visit: PageRequest) -> Response:
    reading = Reading(visit)
    conversation, at = reading.conversation, _turn_of(reading.target or "1")
    return visit.render(
        "conversation.html",
        reading=reading,
        turns=transcript.window(visit.archive, conversation, at, _TURNS_BEFORE_A_HIT, WINDOW_TURNS),
        resume=resume_command(conversation),
        origin=origin_of(visit.archive, conversation) if is_note(conversation) else None,
        choices=choices(visit.archive),
    )


@view
def messages(visit: PageRequest) -> Response:
    """The window that starts at a turn, or the one that ends there."""
    reading, at, going = Reading(visit), visit.number("turn"), visit.text("going")
    before, after = (WINDOW_TURNS, 0) if going == "back" else (0, WINDOW_TURNS)
    turns = transcript.window(visit.archive, reading.conversation, at, before, after)
    return visit.render("parts/window.html", reading=reading, turns=turns, going=going)


@view
def outline(visit: PageRequest) -> Response:
    reading = Reading(visit)
    return visit.render(
        "parts/outline.html", reading=reading, parts=transcript.outline(visit.archive, reading.conversation)
    )


@view
def steps(visit: PageRequest) -> Response:
    reading, start = Reading(visit), visit.number("start")
    run, _ = _locate(visit, reading.conversation)
    return visit.render("parts/steps.html", reading=reading, run=run, start=start, going=visit.text("going"))


@view
def step(visit: PageRequest) -> Response:
    reading = Reading(visit)
    run, place = _locate(visit, reading.conversation)
    positions = {entry.position for entry in run.steps[place].messages}
    keys = {entry.key for entry in run.steps[place].messages}
    turn = run.first.turn
    messages = visit.archive.messages(
        reading.conversation, turn, turn, bulk=True, wanted=lambda message: message.key in keys
    )
    return visit.render("parts/step.html", reading=reading, messages=[e for e in messages if e.position in positions])


@view
def whole_text(visit: PageRequest) -> Response:
    conversation, number = resolve(visit.archive, visit.text("name")), visit.text("number")
    turn = _turn_of(number)
    for message in visit.archive.messages(conversation, turn, turn, bulk=True):
        if str(message.number) == number:
            return PlainTextResponse(message.text.encode(errors="replace"))
    raise _missing(number)


def _locate(visit: PageRequest, conversation: ConversationInfo) -> tuple[transcript.StepGroup, int]:
    number = visit.text("number")
    for turn in transcript.turns(visit.archive, conversation, _turn_of(number), _turn_of(number)):
        for run in turn.runs:
            if (place := run.place_of(number)) is not None:
                return run, place
    raise _missing(number)


def _turn_of(number: str) -> int:
    return whole_number(number.partition(".")[0])


def _missing(number: str) -> NotFoundError:
    return NotFoundError(f"This conversation has no message {number[:30]}. It may have changed: reload the page.")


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


def _apply(site: Site, name: str, change: AnnotationUpdate) -> str:
    settings = site.settings.reloaded()
    with open_archive(settings, site.viewer) as archive:
        conversation = resolve(archive, name)
    annotate(settings, conversation.id, change)
    return conversation.id


def _difference(form: dict[str, str]) -> AnnotationUpdate:
    """Only what the person changed. The rest was shown masked, and others may have edited it since."""

    def changed(name: str) -> str | None:
        return form.get(name) if form.get(name) != form.get(f"old_{name}") else None

    def tags(name: str) -> dict[str, str]:
        typed = (each.strip().lstrip("#") for each in form.get(name, "").split(","))
        return {tag.casefold(): tag for tag in typed if tag}

    old, new = tags("old_tags"), tags("tags")
    return AnnotationUpdate(
        title=changed("title"),
        type=changed("type"),
        add_tags=[tag for key, tag in new.items() if key not in old],
        remove_tags=[tag for key, tag in old.items() if key not in new],
        note=form.get("note", "").strip(),
    )


@view
def markdown_file(visit: PageRequest) -> Response:
    conversation = resolve(visit.archive, visit.text("name"))
    return _download(
        f"{conversation.id}.md",
        conversation_markdown(conversation, visit.archive.dialogue(conversation)),
        "text/markdown",
    )


@view
def json_file(visit: PageRequest) -> Response:
    conversation = resolve(visit.archive, visit.text("name"))
    return _download(
        f"{conversation.id}.json", dumps(as_json(visit.archive.conversation(conversation)), 2), "application/json"
    )


def _download(name: str, text: str, media_type: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(text.encode(errors="replace"), headers=headers, media_type=media_type)


ROUTES = [
    Route("/c/{name}", page),
    Route("/c/{name}/messages", messages),
    Route("/c/{name}/outline", outline),
    Route("/c/{name}/steps/{number}", steps),
    Route("/c/{name}/step/{number}", step),
    Route("/c/{name}/text/{number}", whole_text),
    Route("/c/{name}/edit", edit, methods=["POST"]),
    Route("/c/{name}/export.md", markdown_file),
    Route("/c/{name}/export.json", json_file),
]
