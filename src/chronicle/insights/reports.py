"""A project's story so far, gathered from its conversations."""

import math
import re

from msgspec import Struct

from chronicle.archive.conditions import about
from chronicle.archive.filters import NO_FILTERS, Filters
from chronicle.archive.reading import Archive
from chronicle.archive.select import ConversationSelection, blocks_with_summaries, rows
from chronicle.errors import UsageError
from chronicle.insights.decisions import Decision
from chronicle.insights.summary import ConversationSummary, accounts
from chronicle.insights.todos import Todo
from chronicle.insights.topics import Phrase, Phrases, topic_names
from chronicle.model import ConversationInfo, NumberedMessage

DEFAULT_BRIEF_TITLE = "Project Brief"

_MOST_TOPICS = 8


class Brief(Struct, frozen=True):
    """Everything in it runs from the newest."""

    selection: ConversationSelection
    summaries: list[ConversationSummary]
    topics: list[str]
    decisions: list[Decision]
    open_todos: list[Todo]
    files: list[tuple[str, list[ConversationInfo]]]  # Those that the most conversations changed come first.


def build_brief(archive: Archive, selection: ConversationSelection) -> Brief:
    told = accounts(archive, selection.conversations)
    files: dict[tuple[str, str], list[ConversationInfo]] = {}
    for account in told:
        for path in account.files:
            files.setdefault((account.conversation.folder.project, path), []).append(account.conversation)
    return Brief(
        selection,
        told,
        topic_names(archive, selection.conversations, min(_MOST_TOPICS, 2 + len(told))),
        [decision for account in told for decision in reversed(account.decisions)],
        [todo for account in told for todo in account.open_todos],
        sorted(((path, conversations) for (_, path), conversations in files.items()), key=lambda each: -len(each[1])),
    )


_MOST_SUBJECTS = 8
_CANDIDATES = 20
_IN_PASSING = 0.5  # For each word, the weight of what was said only once.


class ComparisonSide(Struct, frozen=True):
    summary: ConversationSummary
    subjects: list[str]  # Those that the other never names.
    files: list[str]  # Those that only this one changed.


class Comparison(Struct, frozen=True):
    sides: tuple[ComparisonSide, ComparisonSide]
    shared_subjects: list[str]
    shared_files: list[str]


def compare(archive: Archive, one: ConversationInfo, other: ConversationInfo) -> Comparison:
    if one.id == other.id:
        raise UsageError(f"Both names mean the conversation {one.id}. Name two different ones.")
    first, second = accounts(archive, [one, other])
    phrases = Phrases()
    ours, theirs = (phrases.weigh(conversation.title, archive.dialogue(conversation)) for conversation in (one, other))
    same_project = one.folder.project == other.folder.project
    shared_files = [path for path in first.files if same_project and path in second.files]

    def side(account: ConversationSummary, own: dict[Phrase, float], opposite: dict[Phrase, float]) -> ComparisonSide:
        alone = {phrase: weight for phrase, weight in own.items() if phrase not in opposite}
        files = [path for path in account.files if path not in shared_files]
        return ComparisonSide(account, _most_telling(archive, phrases, alone), files)

    shared = {phrase: math.sqrt(weight * theirs[phrase]) for phrase, weight in ours.items() if phrase in theirs}
    sides = side(first, ours, theirs), side(second, theirs, ours)
    return Comparison(sides, _most_telling(archive, phrases, shared), shared_files)


def _most_telling(archive: Archive, phrases: Phrases, weights: dict[Phrase, float]) -> list[str]:
    """The weightiest that are rare in the rest of the history, no word twice."""
    total = archive.count()
    names = [phrase for phrase in weights if phrases.is_name(phrase) and weights[phrase] > _IN_PASSING * len(phrase)]
    names.sort(key=lambda phrase: (-weights[phrase], -len(phrase)))

    def worth(phrase: Phrase) -> float:
        spread = len(rows(archive, NO_FILTERS, about(phrases.spelling(phrase))))
        return weights[phrase] * len(phrase) * math.log(2 + total / max(spread, 1))

    chosen: list[Phrase] = []
    for phrase in sorted(names[:_CANDIDATES], key=worth, reverse=True):
        if all(set(phrase).isdisjoint(each) for each in chosen):
            chosen.append(phrase)
    return [phrases.spelling(phrase) for phrase in chosen[:_MOST_SUBJECTS]]


# What Claude Code puts around a summary, to set the next context going.
_WRAPPING = re.compile(
    r"\AThis session is being continued from a previous conversation[^.\n]*\."
    r"(?: The (?:summary|conversation) [^.:\n]*[.:])?\s*(?:Summary:)?"
    r"|^(?:Please c|C)ontinue the conversation from where .*",
    re.MULTILINE,
)


class Compaction(Struct, frozen=True):
    conversation: ConversationInfo
    message: NumberedMessage

    @property
    def text(self) -> str:
        return _WRAPPING.sub("", self.message.text).strip()


def find_compactions(archive: Archive, filters: Filters) -> list[Compaction]:
    """Newest first. A fork's copy of a summary counts once."""
    blocks = blocks_with_summaries(archive, filters)
    conversations = archive.by_row(row for row, _ in blocks)
    distinct = {
        (entry.text, entry.time): Compaction(conversations[row], entry)
        for row, block in blocks
        for entry in archive.block_messages(
            block, wanted=lambda message: message.kind == "summary" and not message.aside
        )
        if row in conversations and entry.text.strip() and filters.covers(entry.time)
    }
    return sorted(
        distinct.values(),
        key=lambda each: (each.message.time or each.conversation.ended or 0, each.message.position),
        reverse=True,
    )
