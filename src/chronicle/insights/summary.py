"""Summarizing a conversation: what was asked, how it ended, and what was decided, changed and left open."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest

from msgspec import Struct
from msgspec.structs import replace

from chronicle.archive.filters import NO_FILTERS, Filters
from chronicle.archive.reading import Archive
from chronicle.insights import cues
from chronicle.insights.decisions import Decision, find_decisions
from chronicle.insights.prose import ConversationFacts, read_facts
from chronicle.insights.todos import Todo, find_todos, finished_work
from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.text.english import key_terms
from chronicle.text.splitter import shorten
from chronicle.text.statements import Statement

_MAX_TEXT_CHARS = 260
_ENOUGH_TEXT_CHARS = 130  # Beyond this, a sentence is added only if it reports finished work.
_MAX_OUTCOMES = 3


class KeyText(Struct, frozen=True):
    """A few sentences that represent a message."""

    message: NumberedMessage
    text: str


class ConversationSummary(Struct):
    conversation: ConversationInfo
    request: KeyText | None
    outcomes: list[KeyText]  # One for each main piece of work, in order.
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
        """How many steps of the agent's own plan are unfinished."""
        return sum(todo.from_plan for todo in self.open_todos)


def summarize(
    archive: Archive, conversations: Sequence[ConversationInfo], during: Filters = NO_FILTERS
) -> list[ConversationSummary]:
    """Summarize what happened in the filters' time range. A conversation with no dialogue in it is left out."""
    summaries: dict[str, ConversationSummary] = {}
    for conversation in conversations:
        facts = read_facts(archive, conversation, during.until)
        if any(during.covers(message.time) for message in facts.dialogue):
            summaries[conversation.id] = _summarize_one(facts, during)
    newest_first = sorted((each.conversation for each in summaries.values()), key=lambda each: -(each.ended or 0))
    for todo in find_todos(archive, newest_first, during.until):
        summaries[todo.conversation.id].todos.append(todo)
    return [summaries[conversation.id] for conversation in conversations if conversation.id in summaries]


def _summarize_one(facts: ConversationFacts, during: Filters) -> ConversationSummary:
    conversation = facts.conversation
    dialogue = [message for message in facts.dialogue if during.covers(message.time)]
    edits = [(call.turn, path) for call, path in facts.edits if during.covers(call.time)]
    edit_turns = [turn for turn, _ in edits]
    by_turn: dict[int, list[Statement]] = {message.turn: [] for message in facts.dialogue}
    for statement in facts.statements:
        by_turn[statement.message.turn].append(statement)
    prompts = [message for message in dialogue if message.role == "user"]
    decisions = [decision for decision in find_decisions(facts) if during.covers(decision.message.time)]
    request = _first_request(prompts, by_turn)
    replies = _final_replies(dialogue)
    reports = [report for reply in replies if (report := _condense_reply(by_turn[reply.turn]))]
    if any(step.is_open for step in facts.plan):
        # The work is unfinished, so the last report matters even if no edit came before it.
        earlier = _reports_on_edits(reports, edit_turns, _MAX_OUTCOMES - 1)
        outcomes = [report for report in earlier if report is not reports[-1]] + reports[-1:]
    else:
        subject = f"{conversation.title} {request.text if request else ''}"
        outcomes = _reports_on_edits(reports, edit_turns, _MAX_OUTCOMES) or _best_answer(reports, subject, decisions)
    return ConversationSummary(
        conversation=conversation,
        request=request,
        outcomes=outcomes or [KeyText(reply, shorten(reply.text, _MAX_TEXT_CHARS)) for reply in replies[-1:]],
        decisions=decisions,
        files=[path for path, _ in Counter(path for _, path in edits).most_common()],
        prompt_times=[prompt.time or conversation.ended for prompt in prompts],
        last_active=dialogue[-1].time or conversation.ended,
    )


def _first_request(prompts: Sequence[NumberedMessage], by_turn: Mapping[int, list[Statement]]) -> KeyText | None:
    """The first prompt that is more than a greeting."""
    for prompt in prompts[:3]:
        text = _join(by_turn[prompt.turn][:12])
        if len(key_terms(text)) > 1:
            return KeyText(prompt, shorten(text, _MAX_TEXT_CHARS))
    return KeyText(prompts[0], shorten(prompts[0].text, _MAX_TEXT_CHARS)) if prompts else None


def _final_replies(dialogue: Sequence[NumberedMessage]) -> list[NumberedMessage]:
    """The agent's last message before each prompt and at the end. Its other messages are running commentary."""
    return [
        message
        for message, following in zip_longest(dialogue, dialogue[1:])
        if message.role == "assistant" and (following is None or following.role == "user")
    ]


def _condense_reply(reply: Sequence[Statement]) -> KeyText | None:
    """The reply's first informative statement, followed by as many of those that report work as will fit."""
    if not (informative := list(filter(_is_informative, reply))):
        return None
    chosen = informative[:1]
    for statement in informative[1:]:
        length = len(_join(chosen))
        fits = length + len(statement.text) < _MAX_TEXT_CHARS or length < _ENOUGH_TEXT_CHARS / 2
        if not fits and length >= _ENOUGH_TEXT_CHARS:
            break
        if fits and not _is_left_to_do(statement) and (length < _ENOUGH_TEXT_CHARS or finished_work(statement)):
            chosen.append(statement)
    chosen[0] = replace(chosen[0], text=chosen[0].text_after(cues.REPORT_PREAMBLE))
    return KeyText(chosen[0].message, shorten(_join(chosen).rstrip(":"), _MAX_TEXT_CHARS))


def _is_informative(statement: Statement) -> bool:
    """False for questions, details in sublists, to-dos, offers and pleasantries."""
    if statement.is_question or statement.nested or statement.marker == "open":
        return False
    wording = statement.wording
    if cues.PLEASANTRY.match(wording) or cues.TODO_LABEL.match(wording) or cues.OFFER.search(wording):
        return False
    return not (statement.heading and cues.TODO_HEADING.search(statement.heading))


def _is_left_to_do(statement: Statement) -> bool:
    return bool(cues.OBLIGATION.search(statement.wording) or cues.NEXT_MOVE.match(statement.wording))


def _reports_on_edits(reports: Sequence[KeyText], edit_turns: Sequence[int], limit: int) -> list[KeyText]:
    """The report that followed the last edit, and those that followed the most edits, in order."""
    if not reports or not edit_turns:
        return []
    report_turns = [report.message.turn for report in reports]
    edit_counts = Counter(min(bisect_right(report_turns, turn), len(reports) - 1) for turn in edit_turns)
    last = max(edit_counts)
    others = [index for index, _ in edit_counts.most_common() if index != last]
    return [reports[index] for index in sorted([last, *others][:limit])]


def _best_answer(reports: Sequence[KeyText], subject: str, decisions: Sequence[Decision]) -> list[KeyText]:
    """For a conversation without edits: the report on its last decision, or else the one closest to its subject."""
    terms = key_terms(subject)
    after_decision = [report for report in reports if decisions and report.message.turn >= decisions[-1].message.turn]
    return (after_decision or sorted(reports, key=lambda report: -len(terms & key_terms(report.text))))[:1]


def _join(statements: Sequence[Statement]) -> str:
    """Put statements on one line, with semicolons between list items."""
    texts = [each.text + (";" if each.marker and each.text[-1] not in ".:;!?。" else "") for each in statements]
    return " ".join(texts).removesuffix(";")
