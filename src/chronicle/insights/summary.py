"""What a conversation came to: what was asked, how it ended, what was decided, changed and left open."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from chronicle.archive.filters import NO_FILTERS, Filters
from chronicle.archive.reading import Archive
from chronicle.insights import cues
from chronicle.insights.decisions import Decision, decisions
from chronicle.insights.prose import Statement
from chronicle.insights.todos import Todo, action_items, finished_work
from chronicle.insights.transcript import Edit, Transcript, most_edited, read
from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.text.english import key_terms
from chronicle.text.splitter import shorten

_GIST_CHARS = 260
_ENOUGH_CHARS = 130
_MOST_MILESTONES = 3


class KeyText(Struct, frozen=True):
    """The few sentences that stand for a message."""

    message: NumberedMessage
    text: str


class ConversationSummary(Struct):
    conversation: ConversationInfo
    request: KeyText | None
    outcomes: list[KeyText]  # Of its main pieces of work, in order: the last is how it ended.
    decisions: list[Decision]
    files: list[str]  # The most edited first.
    prompt_times: list[float | None]
    last_active: float | None
    todos: list[Todo] = []

    @property
    def open_todos(self) -> list[Todo]:
        return [todo for todo in self.todos if not todo.done]

    @property
    def steps_left(self) -> int:
        """Of the agent's own plan."""
        return sum(todo.planned for todo in self.open_todos)


def accounts(
    archive: Archive, conversations: Sequence[ConversationInfo], during: Filters = NO_FILTERS
) -> list[ConversationSummary]:
    """In the order given, for those that had any dialogue within the filters' time range, and of that range only."""
    found: dict[str, ConversationSummary] = {}

    def transcripts() -> Iterator[Transcript]:
        for conversation in sorted(conversations, key=lambda conversation: (conversation.ended or 0, conversation.id)):
            transcript = read(archive, conversation, during.until)
            if any(during.covers(message.time) for message in transcript.dialogue):
                found[conversation.id] = _account(transcript, during)
                yield transcript

    for todo in action_items(transcripts()):
        found[todo.conversation.id].todos.append(todo)
    return [found[conversation.id] for conversation in conversations if conversation.id in found]


def _account(transcript: Transcript, during: Filters) -> ConversationSummary:
    dialogue = [message for message in transcript.dialogue if during.covers(message.time)]
    edits = [edit for edit in transcript.edits if during.covers(edit.time)]
    said: dict[int, list[Statement]] = {message.turn: [] for message in dialogue}
    for statement in transcript.said:
        said.get(statement.message.turn, []).append(statement)
    prompts = [message for message in dialogue if message.role == "user"]
    decided = [each for each in decisions(transcript) if during.covers(each.message.time)]
    asked = _request(prompts, said)
    # What an agent says before it hands the word back is its report; the rest is running commentary.
    replies = [message for message, after in pairwise([*dialogue, None]) if message and _ends_a_turn(message, after)]
    reports = [gist for message in replies if (gist := _report(said[message.turn]))]
    if any(step.is_open for step in transcript.plan):
        earlier = [gist for gist in _milestones(reports, edits, _MOST_MILESTONES - 1) if gist is not reports[-1]]
        told = earlier + reports[-1:]
    else:
        subject = f"{transcript.conversation.title} {asked.text if asked else ''}"
        told = _milestones(reports, edits, _MOST_MILESTONES) or _most_to_the_point(reports, subject, decided)
    told = told or [KeyText(message, shorten(message.text, _GIST_CHARS)) for message in replies[-1:]]
    return ConversationSummary(
        transcript.conversation,
        asked,
        told,
        decided,
        most_edited(edits),
        [message.time or transcript.conversation.ended for message in prompts],
        dialogue[-1].time or transcript.conversation.ended,
    )


def _milestones(reports: Sequence[KeyText], edits: Sequence[Edit], most: int) -> list[KeyText]:
    """The report that followed the last edit, after those that followed the most edits."""
    turns = [gist.message.turn for gist in reports]
    work = Counter(min(bisect_right(turns, edit.turn), len(turns) - 1) for edit in edits if turns)
    last = [max(work)] if work else []
    largest = [place for place, _ in work.most_common() if place not in last]
    return [reports[place] for place in sorted([*last, *largest][:most])]


def _ends_a_turn(message: NumberedMessage, after: NumberedMessage | None) -> bool:
    return message.role == "assistant" and (after is None or after.role == "user")


def _request(prompts: Sequence[NumberedMessage], said: dict[int, list[Statement]]) -> KeyText | None:
    """The first prompt that is more than a greeting."""
    for message in prompts[:3]:
        text = _joined(said[message.turn][:12])
        if len(key_terms(text)) > 1:
            return KeyText(message, shorten(text, _GIST_CHARS))
    return KeyText(prompts[0], shorten(prompts[0].text, _GIST_CHARS)) if prompts else None


def _report(message: Sequence[Statement]) -> KeyText | None:
    """Its opening, then what it says was done, while there is room."""
    telling = [
        each
        for each in message
        if not (each.is_question or each.nested or each.marker == "open" or cues.PLEASANTRY.match(each.wording))
        and not cues.TODO_LABEL.match(each.wording)
        and not cues.OFFER.search(each.wording)
        and not (each.heading and cues.TODO_HEADING.search(each.heading))
    ]
    if not telling:
        return None
    chosen = telling[:1]
    for each in telling[1:]:
        length = len(_joined(chosen))
        has_room = length + len(each.text) < _GIST_CHARS or length < _ENOUGH_CHARS / 2
        if not has_room and length >= _ENOUGH_CHARS:
            break
        if has_room and not _is_left_to_do(each) and (length < _ENOUGH_CHARS or finished_work(each)):
            chosen.append(each)
    chosen[0] = replace(chosen[0], text=chosen[0].without(cues.REPORT_PREAMBLE))
    return KeyText(telling[0].message, shorten(_joined(chosen).rstrip(":"), _GIST_CHARS))


def _is_left_to_do(statement: Statement) -> bool:
    wording = statement.wording
    return bool(cues.OBLIGATION.search(wording) or cues.NEXT_MOVE.match(wording))


def _most_to_the_point(reports: Sequence[KeyText], subject: str, decided: Sequence[Decision]) -> list[KeyText]:
    """Where no file was changed: the answer to the last decision, or else the one that is most about the subject."""
    terms = key_terms(subject)
    conclusion = [gist for gist in reports if decided and gist.message.turn >= decided[-1].message.turn]
    return (conclusion or sorted(reports, key=lambda gist: -len(terms & key_terms(gist.text))))[:1]


def _joined(statements: Sequence[Statement]) -> str:
    """On one line, with a list's items set apart."""
    texts = [each.text + (";" if each.marker and each.text[-1] not in ".:;!?。" else "") for each in statements]
    return " ".join(texts).removesuffix(";")
