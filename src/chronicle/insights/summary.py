"""What a conversation came to: what was asked, how it ended, what was decided, changed and left open."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from chronicle.archive.filters import EVERYTHING, Filters
from chronicle.archive.reading import Archive
from chronicle.insights import cues
from chronicle.insights.decisions import Decision, decisions
from chronicle.insights.prose import Statement
from chronicle.insights.todos import Todo, action_items, finished_work
from chronicle.insights.transcript import Edit, Transcript, most_edited, read
from chronicle.model import Chat, Entry
from chronicle.text.english import key_terms
from chronicle.text.splitter import shorten

_GIST_CHARS = 260
_ENOUGH_CHARS = 130
_MOST_MILESTONES = 3


class Gist(Struct, frozen=True):
    """The few sentences that stand for a message."""

    entry: Entry
    text: str


class Account(Struct):
    chat: Chat
    asked: Gist | None
    outcomes: list[Gist]  # Of its main pieces of work, in order: the last is how it ended.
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


def accounts(archive: Archive, chats: Sequence[Chat], during: Filters = EVERYTHING) -> list[Account]:
    """In the order given, for those that had any dialogue within the filters' time range, and of that range only."""
    found: dict[str, Account] = {}

    def transcripts() -> Iterator[Transcript]:
        for chat in sorted(chats, key=lambda chat: (chat.ended or 0, chat.id)):
            transcript = read(archive, chat, during.until)
            if any(during.covers(entry.time) for entry in transcript.dialogue):
                found[chat.id] = _account(transcript, during)
                yield transcript

    for todo in action_items(transcripts()):
        found[todo.chat.id].todos.append(todo)
    return [found[chat.id] for chat in chats if chat.id in found]


def _account(transcript: Transcript, during: Filters) -> Account:
    dialogue = [entry for entry in transcript.dialogue if during.covers(entry.time)]
    edits = [edit for edit in transcript.edits if during.covers(edit.time)]
    said: dict[int, list[Statement]] = {entry.turn: [] for entry in dialogue}
    for statement in transcript.said:
        said.get(statement.entry.turn, []).append(statement)
    prompts = [entry for entry in dialogue if entry.role == "user"]
    decided = [each for each in decisions(transcript) if during.covers(each.entry.time)]
    asked = _request(prompts, said)
    # What an agent says before it hands the word back is its report; the rest is running commentary.
    replies = [entry for entry, after in pairwise([*dialogue, None]) if entry and _ends_a_turn(entry, after)]
    reports = [gist for entry in replies if (gist := _report(said[entry.turn]))]
    if any(step.marker == "open" for step in transcript.plan):
        earlier = [gist for gist in _milestones(reports, edits, _MOST_MILESTONES - 1) if gist is not reports[-1]]
        told = earlier + reports[-1:]
    else:
        subject = f"{transcript.chat.title} {asked.text if asked else ''}"
        told = _milestones(reports, edits, _MOST_MILESTONES) or _most_to_the_point(reports, subject, decided)
    told = told or [Gist(entry, shorten(entry.text, _GIST_CHARS)) for entry in replies[-1:]]
    return Account(
        transcript.chat,
        asked,
        told,
        decided,
        most_edited(edits),
        [entry.time or transcript.chat.ended for entry in prompts],
        dialogue[-1].time or transcript.chat.ended,
    )


def _milestones(reports: Sequence[Gist], edits: Sequence[Edit], most: int) -> list[Gist]:
    """The report that followed the last edit, after those that followed the most edits."""
    turns = [gist.entry.turn for gist in reports]
    work = Counter(min(bisect_right(turns, edit.turn), len(turns) - 1) for edit in edits if turns)
    last = [max(work)] if work else []
    largest = [place for place, _ in work.most_common() if place not in last]
    return [reports[place] for place in sorted([*last, *largest][:most])]


def _ends_a_turn(entry: Entry, after: Entry | None) -> bool:
    return entry.role == "assistant" and (after is None or after.role == "user")


def _request(prompts: Sequence[Entry], said: dict[int, list[Statement]]) -> Gist | None:
    """The first prompt that is more than a greeting."""
    for entry in prompts[:3]:
        text = _joined(said[entry.turn][:12])
        if len(key_terms(text)) > 1:
            return Gist(entry, shorten(text, _GIST_CHARS))
    return Gist(prompts[0], shorten(prompts[0].text, _GIST_CHARS)) if prompts else None


def _report(message: Sequence[Statement]) -> Gist | None:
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
    return Gist(telling[0].entry, shorten(_joined(chosen).rstrip(":"), _GIST_CHARS))


def _is_left_to_do(statement: Statement) -> bool:
    wording = statement.wording
    return bool(cues.OBLIGATION.search(wording) or cues.NEXT_MOVE.match(wording))


def _most_to_the_point(reports: Sequence[Gist], subject: str, decided: Sequence[Decision]) -> list[Gist]:
    """Where no file was changed: the answer to the last decision, or else the one that is most about the subject."""
    terms = key_terms(subject)
    conclusion = [gist for gist in reports if decided and gist.entry.turn >= decided[-1].entry.turn]
    return (conclusion or sorted(reports, key=lambda gist: -len(terms & key_terms(gist.text))))[:1]


def _joined(statements: Sequence[Statement]) -> str:
    """On one line, with a list's items set apart."""
    texts = [each.text + (";" if each.marker and each.text[-1] not in ".:;!?。" else "") for each in statements]
    return " ".join(texts).removesuffix(";")
