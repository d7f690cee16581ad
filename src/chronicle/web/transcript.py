"""A conversation arranged for reading: a window of its dialogue, with the work in between folded."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from msgspec import Struct

from chronicle.archive.reading import Archive
from chronicle.model import ConversationInfo, NumberedMessage, ToolCall
from chronicle.render.text import pluralize
from chronicle.text.splitter import shorten, split_into_parts

SHOWN_CHARS = 30_000  # Of one message. The whole of it is a link away.
WINDOW_TURNS = 30

_WINDOW_CHARS = 60_000
_ASIDES = {"subagent": "Subagent", "branch": "Abandoned branch", "superseded": "Earlier version"}
_KINDS = {"thinking": "Thinking", "summary": "Context compacted", "tool_call": "Tool", "tool_result": "Output"}
_SPEAKERS = {"user": "Prompt", "assistant": "Reply", "tool": "Output"}


class ToolStep(Struct):
    """One message outside the dialogue, or a tool call with its result."""

    messages: list[NumberedMessage]

    @property
    def first(self) -> NumberedMessage:
        return self.messages[0]

    @property
    def label(self) -> str:
        return (self.first.tool and self.first.tool.name) or _KINDS.get(self.first.kind) or _SPEAKERS[self.first.role]

    def preview(self, folder: str) -> str:
        """Its command, or its files as seen from the conversation's folder, or else how it starts."""
        tool = self.first.tool or ToolCall("")
        paths = [path.removeprefix(f"{folder}/") if folder else path for path in tool.writes or tool.reads]
        return shorten(tool.command or ", ".join(paths) or self.first.text, 160)

    @property
    def failed(self) -> bool:
        return any(message.tool and message.tool.outcome == "failed" for message in self.messages)

    def holds(self, number: str) -> bool:
        return any(message.number == number for message in self.messages)


class StepGroup(Struct):
    """Steps that follow each other, and are folded together."""

    steps: list[ToolStep]

    @property
    def first(self) -> NumberedMessage:
        return self.steps[0].first

    @property
    def label(self) -> str:
        return _ASIDES.get(self.first.aside or "") or pluralize(len(self.steps), "step")

    @property
    def preview(self) -> str:
        uses = Counter(step.label for step in self.steps).most_common(6)
        return ", ".join(shorten(label, 30) + f" ×{count}" * (count > 1) for label, count in uses)

    @property
    def failures(self) -> int:
        return sum(step.failed for step in self.steps)

    def place_of(self, number: str) -> int | None:
        return next((place for place, step in enumerate(self.steps) if step.holds(number)), None)


class Turn(Struct):
    number: int
    message: NumberedMessage | None  # None for what came before the first message.
    runs: list[StepGroup]


class Part(Struct, frozen=True):
    start: NumberedMessage
    title: str
    length: int


def turns(archive: Archive, conversation: ConversationInfo, first: int, last: int) -> Iterator[Turn]:
    for number, group in groupby(archive.messages(conversation, first, last), lambda entry: entry.turn):
        messages = list(group)
        message = messages.pop(0) if messages[0].is_dialogue else None
        stretches = groupby(messages, lambda entry: (entry.aside, entry.kind == "summary" and not entry.aside))
        yield Turn(number, message, [StepGroup(_steps(stretch)) for _, stretch in stretches])


def window(archive: Archive, conversation: ConversationInfo, at: int, before: int, after: int) -> list[Turn]:
    """Turn `at` and up to so many on either side; fewer where they are long, so that any window renders at once."""
    at = min(at, conversation.message_count)
    found = list(turns(archive, conversation, at - before if at - before > 1 else 0, at + after))
    earlier = _fitting(turn for turn in reversed(found) if turn.number < at)
    later = _fitting(turn for turn in found if turn.number >= at)
    return [*reversed(list(earlier)), *later]


def outline(archive: Archive, conversation: ConversationInfo) -> list[Part]:
    dialogue = archive.dialogue(conversation)

    def title(part: range) -> str:
        prompt = next((dialogue[place] for place in part if dialogue[place].role == "user"), dialogue[part[0]])
        return shorten(prompt.text, 90)

    return [Part(dialogue[part[0]], title(part), len(part)) for part in split_into_parts(dialogue)]


def _fitting(candidates: Iterable[Turn]) -> Iterator[Turn]:
    room = _WINDOW_CHARS
    for turn in candidates:
        if room <= 0 and turn.message:
            return
        room -= min(len(turn.message.text), SHOWN_CHARS) if turn.message else 0
        yield turn


def _steps(messages: Iterable[NumberedMessage]) -> list[ToolStep]:
    steps: list[ToolStep] = []
    waiting: dict[str, ToolStep] = {}
    for message in messages:
        call_id = message.tool.call_id if message.tool else ""
        if message.kind == "tool_result" and call_id in waiting:
            waiting.pop(call_id).messages.append(message)
            continue
        steps.append(ToolStep([message]))
        if message.kind == "tool_call":
            waiting[call_id] = steps[-1]
    return steps
