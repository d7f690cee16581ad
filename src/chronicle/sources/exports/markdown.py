"""Chats saved as Markdown or text: by SpecStory, by Cursor's "Export Chat", or by hand."""

import re
from urllib.parse import unquote

from chronicle.model import Conversation, Message
from chronicle.sources.exports import specstory
from chronicle.sources.exports.identity import derived_id
from chronicle.sources.exports.labels import Label, labels, outside_fences, turns
from chronicle.sources.kit.fields import Clock
from chronicle.sources.registry import NAMES
from chronicle.text.encoding import strip_ansi_colors

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n((?:\w[\w-]*:.*\n(?:[ \t-].+\n|\n)*){1,50}?)---[ \t]*\n")
_CURSOR_BANNER = re.compile(r"^_Exported on .{0,80} from Cursor", re.IGNORECASE | re.MULTILINE)
_CURSOR_LABELS = {"**user**": "user", "**cursor**": "cursor"}
_TITLE = re.compile(r"^(?:# +|title: *)(\S.*)", re.IGNORECASE | re.MULTILINE)
_DATE = re.compile(r"^(?:date|created): *[\"']?([^\"'\n]+)", re.IGNORECASE | re.MULTILINE)
_HAS_DATE = re.compile(r"\d{4}|\d/\d\d?/\d")
_ORIGIN = re.compile(r"^<!-- origin (\S+) (\S+) -->", re.MULTILINE)
_HEAD = 4000


def read(text: str, clock: Clock, title: str = "") -> Conversation | None:
    """None if the text has no recognisable turns."""
    text = strip_ansi_colors(text)  # A log saved from a terminal.
    lines = text.split("\n")
    conversation = Conversation(source="markdown", external_id="", messages=[])
    if found := specstory.labels(lines):
        specstory.fill(conversation, lines, found, clock)
    elif found := _cursor_labels(text, lines) or labels(lines, _front_matter_lines(text)):
        conversation.messages = [
            Message("user" if label.role == "user" else "assistant", said, _time(label, clock))
            for label, said in turns(lines, found)
            if said and label.role != "system"
        ]
    else:
        return None
    preamble = "\n".join(lines[: found[0].line])
    heading, date = _TITLE.search(preamble), _DATE.search(preamble)
    conversation.title = (specstory.without_time(heading[1]).strip(" \t\"'") if heading else "") or title
    conversation.started = clock(date[1]) if date else conversation.started
    if (origin := _ORIGIN.search(preamble)) and origin[1] in NAMES:
        # Chronicle's own export. It may be masked, and then must not replace the original.
        conversation.source, conversation.external_id = origin[1], unquote(origin[2])
        conversation.masked = True
    conversation.external_id = conversation.external_id or derived_id(conversation)
    return conversation


def _front_matter_lines(text: str) -> int:
    found = _FRONT_MATTER.match(text, 0, _HEAD)
    inside = labels(found[1].split("\n")) if found else []
    is_exchange = inside and inside[0].role == "user"  # Some put rules around each exchange.
    return found[0].count("\n") if found and not is_exchange else 0


def _cursor_labels(text: str, lines: list[str]) -> list[Label]:
    """Cursor puts a rule above each label, which tells it from a bold word in a reply."""
    if not _CURSOR_BANNER.search(text, 0, _HEAD):
        return []
    found, above = [], ""
    for number in outside_fences(lines):
        line = lines[number].strip().lower()
        if above == "---" and line in _CURSOR_LABELS:
            found.append(Label(number, _CURSOR_LABELS[line]))
        above = line or above
    return found


def _time(label: Label, clock: Clock) -> float | None:
    """A note may as well be a model's name or a bare time of day."""
    return clock(label.note) if _HAS_DATE.search(label.note) and not re.match(r"[A-Za-z]+-", label.note) else None
