"""Reading, editing and exporting one conversation. The page has a window of it, and fetches the rest on demand."""

from urllib.parse import parse_qsl

from msgspec import Struct
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from chronicle.api import annotations, conversations, handoff, notes
from chronicle.api.annotations import AnnotationUpdate
from chronicle.api.context import Context
from chronicle.api.conversations import ALL_EXTRAS
from chronicle.api.search import Highlighter, query_terms
from chronicle.errors import ChronicleError, NotFoundError
from chronicle.model import NumberedMessage
from chronicle.render.conversation import conversation_markdown
from chronicle.text.encoding import dumps
from chronicle.web import transcript
from chronicle.web.site import PageRequest, Site, error_page, http_status, parse_number, view
from chronicle.web.templating import is_note
from chronicle.web.transcript import MAX_MESSAGE_CHARS, WINDOW_TURNS, StepGroup, Turn

_TURNS_BEFORE_A_HIT = 8
_CHARS_BEFORE_A_MATCH = 2000


class Excerpt(Struct, frozen=True):
    text: str
    is_cut: bool


class ConversationPage:
    """The requested conversation, and what the templates need to show any piece of it. They get it as `page`."""

    steps_per_fetch = 100

    def __init__(self, request: PageRequest) -> None:
        self._ctx = request.ctx
        self._target = conversations.locate(request.ctx, request.param("name"))
        self._terms = query_terms(request.param("q"))
        self.conversation = self._target.conversation
        self.url = f"/c/{self.conversation.id}"
        self.hit = request.param("at")  # The number of the message to open at.
        self.highlighter = Highlighter(terms=frozenset(self._terms))

    def dialogue(self) -> list[NumberedMessage]:
        turns = range(1, self.conversation.message_count + 1)
        return conversations.read(self._ctx, self._target, turns=turns).messages

    def messages(self, first: int, last: int) -> list[NumberedMessage]:
        """Everything in these turns, without the text of tool results and thinking."""
        turns = range(first, last + 1)
        return conversations.read(self._ctx, self._target, turns=turns, include=ALL_EXTRAS, full_text=False).messages

    def window(self, at: int, before: int, after: int) -> list[Turn]:
        """Turn `at`, and up to the given number of turns on either side."""
        at = min(at, self.conversation.message_count)
        return transcript.trim_window(list(transcript.group_into_turns(self.messages(at - before, at + after))), at)

    def find_step(self, number: str) -> tuple[StepGroup, int]:
        """The group that has the numbered message, and the index of its step there."""
        for turn in transcript.group_into_turns(self.messages(_turn_of(number), _turn_of(number))):
            for group in turn.groups:
                if (index := group.index_of(number)) is not None:
                    return group, index
        raise _no_such_message(number)

    def excerpt(self, message: NumberedMessage) -> Excerpt:
        """The start of a long message or, if it is the hit, the stretch where the query's words first occur."""
        start, is_cut = 0, len(message.text) > MAX_MESSAGE_CHARS
        if is_cut and str(message.number) == self.hit:
            lowered = message.text.lower()
            match = max((lowered.find(word) for word in self._terms.values()), default=0)
            start = match - _CHARS_BEFORE_A_MATCH if match > MAX_MESSAGE_CHARS - _CHARS_BEFORE_A_MATCH else 0
        return Excerpt(message.text[start : start + MAX_MESSAGE_CHARS], is_cut)


@view
def conversation_page(request: PageRequest) -> Response:
    page = ConversationPage(request)
    as_note = notes.read(request.ctx, name=page.conversation.id).notes if is_note(page.conversation) else []
    return request.render(
        "conversation.html",
        page=page,
        turns=page.window(_turn_of(page.hit or "1"), _TURNS_BEFORE_A_HIT, WINDOW_TURNS),
        resume=handoff.resume_command(page.conversation),
        made=conversations.made(request.ctx, page.conversation),
        origin=next((note.origin for note in as_note), None),
    )


@view
def messages_fragment(request: PageRequest) -> Response:
    """The window that starts at a turn or, going back, the one that ends there."""
    page, going = ConversationPage(request), request.param("going")
    before, after = (WINDOW_TURNS, 0) if going == "back" else (0, WINDOW_TURNS)
    turns = page.window(request.number("turn"), before, after)
    return request.render("parts/window.html", page=page, turns=turns, going=going)


@view
def outline_fragment(request: PageRequest) -> Response:
    page = ConversationPage(request)
    return request.render(
        "parts/outline.html", page=page, parts=conversations.outline(request.ctx, page.conversation.id).parts
    )


@view
def steps_fragment(request: PageRequest) -> Response:
    page, start = ConversationPage(request), request.number("start")
    group, _ = page.find_step(request.param("number"))
    return request.render("parts/steps.html", page=page, group=group, start=start, going=request.param("going"))


@view
def step_fragment(request: PageRequest) -> Response:
    page = ConversationPage(request)
    group, index = page.find_step(request.param("number"))
    messages = conversations.with_full_text(request.ctx, page.conversation, group.steps[index].messages)
    return request.render("parts/step.html", page=page, messages=messages)


@view
def message_text(request: PageRequest) -> Response:
    page, number = ConversationPage(request), request.param("number")
    found = [each for each in page.messages(_turn_of(number), _turn_of(number)) if str(each.number) == number]
    if not found:
        raise _no_such_message(number)
    [message] = conversations.with_full_text(request.ctx, page.conversation, found)
    return PlainTextResponse(message.text.encode(errors="replace"))


@view
def export_markdown(request: PageRequest) -> Response:
    page = ConversationPage(request)
    markdown = conversation_markdown(page.conversation, page.dialogue())
    return _download(f"{page.conversation.id}.md", markdown, "text/markdown")


@view
def export_json(request: PageRequest) -> Response:
    conversation = ConversationPage(request).conversation
    document = dumps(conversations.export_json(request.ctx, conversation), 2)
    return _download(f"{conversation.id}.json", document, "application/json")


async def edit(request: Request) -> Response:
    site: Site = request.app.state.site
    if site.read_only:
        message = "This site is read-only. Edit the conversation on the machine that it came from."
        return error_page(request, message, 403)
    form = dict(parse_qsl((await request.body()).decode(errors="replace"), keep_blank_values=True))
    ctx = Context(site.settings.reloaded(), site.viewer)
    try:
        conversation, _ = await run_in_threadpool(annotations.update, ctx, request.path_params["name"], _changes(form))
    except ChronicleError as error:
        return error_page(request, str(error), http_status(error))
    return RedirectResponse(f"/c/{conversation.id}", 303)


def _changes(form: dict[str, str]) -> AnnotationUpdate:
    """Only what the user changed. The other fields were shown masked, and may have been edited elsewhere since."""

    def changed(name: str) -> str | None:
        return form.get(name) if form.get(name) != form.get(f"old_{name}") else None

    def tags(name: str) -> dict[str, str]:
        typed = (tag.strip().lstrip("#") for tag in form.get(name, "").split(","))
        return {tag.casefold(): tag for tag in typed if tag}

    old, new = tags("old_tags"), tags("tags")
    return AnnotationUpdate(
        title=changed("title"),
        type=changed("type"),
        add_tags=[tag for key, tag in new.items() if key not in old],
        remove_tags=[tag for key, tag in old.items() if key not in new],
        note=form.get("note", "").strip(),
    )


def _download(name: str, text: str, media_type: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(text.encode(errors="replace"), headers=headers, media_type=media_type)


def _turn_of(number: str) -> int:
    return parse_number(number.partition(".")[0])


def _no_such_message(number: str) -> NotFoundError:
    return NotFoundError(f"This conversation has no message {number[:30]}. It may have changed: reload the page.")


ROUTES = [
    Route("/c/{name}", conversation_page),
    Route("/c/{name}/messages", messages_fragment),
    Route("/c/{name}/outline", outline_fragment),
    Route("/c/{name}/steps/{number}", steps_fragment),
    Route("/c/{name}/step/{number}", step_fragment),
    Route("/c/{name}/text/{number}", message_text),
    Route("/c/{name}/edit", edit, methods=["POST"]),
    Route("/c/{name}/export.md", export_markdown),
    Route("/c/{name}/export.json", export_json),
]
