"""Putting a reading together from several rows, files or copies, and noting what could not be read."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

import msgspec

from chronicle.errors import UnreadableError
from chronicle.model import Conversation, Message, Problem
from chronicle.sources.kit import jsonl
from chronicle.sources.kit.fields import Record, as_subagent
from chronicle.sources.kit.sqlite import may_pass


class ConversationBuilder:
    """One copy of a conversation, with the problems met in reading it."""

    def __init__(self, path: str, source: str, external_id: str) -> None:
        self.path = path
        self.conversation = Conversation(source=source, external_id=external_id, messages=[])
        self.problems: list[Problem] = []

    @property
    def turns(self) -> int:
        """How often the speaker changes, which compares stores that cut replies up differently."""
        return len(list(groupby(each.role for each in self.conversation.messages if each.is_dialogue)))

    def report(self, reason: str) -> None:
        self.problems.append(Problem(self.path, reason))

    def record(self, data: object, name: str, decoder: msgspec.json.Decoder[Any] = jsonl.OBJECTS) -> Record:
        """A stored JSON object. One that is empty has yet to be written; one that is damaged is reported."""
        if not data:
            return {}
        try:
            return jsonl.parse(data if isinstance(data, str | bytes) else str(data), decoder) or {}
        except ValueError as error:
            self.report(f"{name}: {error}")
            return {}

    def records(self, path: str) -> Iterator[Record]:
        """The objects of a JSON Lines file."""
        for each in jsonl.records(path, jsonl.OBJECTS):
            if isinstance(each, Problem):
                self.problems.append(each)
            else:
                yield each

    def expect_messages(self) -> None:
        """Call this where the store has content, so that a changed format is never a silent zero."""
        if not self.conversation.messages and not self.problems:
            name = self.conversation.external_id
            self.report(f"{name} has content but no readable message; the app's format may have changed")

    def doubt(self) -> None:
        """What this copy lacks may not have been taken back on purpose, so it must not cut the archive's short."""
        self.conversation.rewound, self.conversation.snapshot_time = False, None

    def add_subagent(self, child: "ConversationBuilder") -> None:
        """Place a subagent's work where it began, or last if times don't tell."""
        work = as_subagent(child.conversation.messages, child.conversation.external_id)
        messages = self.conversation.messages
        began = next((each.time for each in work if each.time), None)
        later = (n for n, each in enumerate(messages) if n and began and not each.aside and (each.time or 0) > began)
        place = next(later, len(messages))
        messages[place:place] = work
        self.problems += child.problems

    def reading(self) -> list[Conversation | Problem]:
        if self.problems:
            self.doubt()
        return [*self.problems, self.conversation] if self.conversation.messages else [*self.problems]


def attempt(read: Callable[[], ConversationBuilder], otherwise: ConversationBuilder) -> ConversationBuilder:
    """The copy that `read` gives, or an empty one that says why there is none."""
    try:
        return read()
    except UnreadableError as error:
        if may_pass(error):
            raise
        otherwise.report(str(error))
    return otherwise


def fullest(*copies: ConversationBuilder) -> ConversationBuilder:
    """The copy with the most dialogue, the first of equals. It takes the others' details and problems."""
    best = max(copies, key=lambda copy: copy.turns)
    for other in copies:
        if other is not best:
            best.problems += other.problems
            for detail in ("title", "folder", "branch", "model", "started", "ended"):
                if not getattr(best.conversation, detail):
                    setattr(best.conversation, detail, getattr(other.conversation, detail))
    return best


def with_text(messages: Iterable[Message]) -> list[Message]:
    """Without blank messages. A call with no arguments still counts."""
    return [each for each in messages if each.text.strip() or each.kind == "tool_call"]


def families(parents: Mapping[str, str]) -> dict[str, list[str]]:
    """Each conversation that stands alone, with its subagents at any depth, given everyone's parent.

    A subagent whose parent is gone stands alone: otherwise its work would be lost.
    """
    found: dict[str, list[str]] = {}
    for member in parents:
        line = [member]
        while (parent := parents[line[-1]]) in parents and parent not in line:
            line.append(parent)
        head = min(line[line.index(parent) :]) if parent in line else line[-1]  # Damage can make a circle.
        found.setdefault(head, []).extend([member] if member != head else [])
    return found


def family_of(member: str, parents: Mapping[str, str]) -> tuple[str, list[str]]:
    """The conversation that `member` is or belongs to, and its subagents."""
    everyone = families({member: "", **parents})
    return next((head, rest) for head, rest in everyone.items() if member == head or member in rest)
