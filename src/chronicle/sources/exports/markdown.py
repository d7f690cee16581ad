"""Parses chats saved as Markdown or text: by SpecStory, by Cursor's "Export Chat", or by hand.

A label is a line that says who speaks, such as `## User` or `**Assistant:**`.
"""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from msgspec import Struct

from chronicle.model import Conversation, Message, Role, ToolCall
from chronicle.sources.exports.dates import DateReader
from chronicle.sources.exports.generic import ASSISTANTS, ROLES, USERS
from chronicle.sources.exports.identity import derive_id
from chronicle.sources.registry import NAMES
from chronicle.text.encoding import strip_ansi_colors

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n((?:\w[\w-]*:.*\n(?:[ \t-].+\n|\n)*){1,50}?)---[ \t]*\n")
_CURSOR_BANNER = re.compile(r"^_Exported on .{0,80} from Cursor", re.IGNORECASE | re.MULTILINE)
_CURSOR_LABELS = {"**user**": "user", "**cursor**": "cursor"}
_TITLE = re.compile(r"^(?:# +|title: *)(\S.*)", re.IGNORECASE | re.MULTILINE)
_DATE = re.compile(r"^(?:date|created): *[\"']?([^\"'\n]+)", re.IGNORECASE | re.MULTILINE)
_HAS_DATE = re.compile(r"\d{4}|\d/\d\d?/\d")
_ORIGIN = re.compile(r"^<!-- origin (\S+) (\S+) -->", re.MULTILINE)
_HEAD_CHARS = 4000

_NAME = rf"(?:[^\x00-\u2000\w]{{1,8}} ?)?(?P<name>{'|'.join((*USERS, *ASSISTANTS, 'system'))})"
_NOTE = r"(?: ?[(\[](?P<note>[^()\[\]]{1,80})[)\]]| [-–—·|@] (?P<time>[^*]{0,20}\d[^*]{0,40}?))?"
_LEADING_TIME = r"(?:\[(?P<leading>\d[^\]]{3,40})\] )?"
_BOLD_END = r"(?:[:：](?:\*\*|__)|(?:\*\*|__)(?: ?\((?P<after>[^()]{1,80})\))?(?:[:：]|$))"
_LABEL_STYLES = {
    style: re.compile(pattern, re.IGNORECASE)
    for style, pattern in {
        "said": rf"(?:#{{1,6}} +)?\**{_NAME} said[:：]?\**$",
        "heading": rf"#{{1,6}} +\**{_NAME}[:：]?\**{_NOTE}[:：]?\**(?: #+)?$",
        "bold": rf"{_LEADING_TIME}(?:\*\*|__){_NAME}{_NOTE}{_BOLD_END}",
        "plain": rf"{_LEADING_TIME}{_NAME}{_NOTE} ?(?::(?!\S)|：)",
    }.items()
}
# These are ordinary words too, as in "Response: 404". They count only if a role has no clearer name.
_VAGUE_NAMES = {"you", "me", "prompt", "agent", "model", "response", "cursor"}
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})(.*)")
_MAX_LABEL_CHARS = 200

_SPECSTORY_LABEL = re.compile(r"_\*\*(user|agent|assistant)\b([^*]{0,200})\*\*_\s*$", re.IGNORECASE)
_SPECSTORY_SESSION = re.compile(r"<!-- [^<>\n]{0,60}Session (\S+)(?: \(([^()]+)\))? -->", re.IGNORECASE)
_TIME = re.compile(r"(?<![\w-])\d{4}-\d\d-\d\d[ T_]\d\d[:-]\d\d(?:[:-]\d\d)?(?:\.\d+)?(?:Z| ?[+-]\d\d:?\d\d)?")
_SPECSTORY_MODEL = re.compile(r"\((?:model )?([A-Za-z][^\s,()]*)")
# A block that never closes extends to the end of its turn.
_SPECSTORY_BLOCK = re.compile(r"^<(think|tool-use)\b([^<>]*)>(.*?)(?:</\1>|\Z)", re.DOTALL | re.MULTILINE)
_SPECSTORY_MARKUP = re.compile(r"</?details>|</?summary>|Thought Process(?=</summary>)|Tool use: \*\*[^*\n]*\*\*")
_TOOL_NAME = re.compile(r'data-tool-name="([^"]*)"')
_COMMAND = re.compile(r"^`([^`\n]+)`$|^```(?:bash|sh|shell)\n([^`]+)\n```", re.MULTILINE)
_COMMENT = re.compile(r"\s*<!--.*-->\s*$")
_INJECTED = re.compile(
    r"<(command-(?:name|message|args)|local-command-\w+|system-reminder|ide_\w+|environment_context)>.*?(?:</\1>|\Z)",
    re.DOTALL,
)


class _SpeakerLabel(Struct):
    line: int
    name: str
    note: str = ""  # The text beside the name, which is often the time.
    text: str = ""  # The start of the message, if it is on the label's line.

    @property
    def role(self) -> str:
        return ROLES[self.name]


def parse(text: str, dates: DateReader, title: str = "") -> Conversation | None:
    """Return the conversation, or None if the text has no recognisable turns."""
    text = strip_ansi_colors(text)  # The log may have been saved from a terminal.
    lines = text.split("\n")
    conversation = Conversation(source="markdown", external_id="", messages=[])
    if labels := _specstory_labels(lines):
        _fill_from_specstory(conversation, lines, labels, dates)
    elif labels := _cursor_labels(text, lines) or _find_labels(lines, _front_matter_lines(text)):
        conversation.messages = [
            Message("user" if label.role == "user" else "assistant", body, _label_time(label, dates))
            for label, body in _split_turns(lines, labels)
            if body and label.role != "system"
        ]
    else:
        return None
    preamble = "\n".join(lines[: labels[0].line])
    heading, date = _TITLE.search(preamble), _DATE.search(preamble)
    conversation.title = (_strip_time(heading[1]).strip(" \t\"'") if heading else "") or title
    conversation.started = dates.parse(date[1]) if date else conversation.started
    if (origin := _ORIGIN.search(preamble)) and origin[1] in NAMES:
        # Chronicle exported this. Its secrets may be masked, so it must not replace the original.
        conversation.source, conversation.external_id = origin[1], unquote(origin[2])
        conversation.masked = True
    conversation.external_id = conversation.external_id or derive_id(conversation)
    return conversation


def _front_matter_lines(text: str) -> int:
    """Return the number of lines of YAML front matter, whose keys could be mistaken for labels."""
    match = _FRONT_MATTER.match(text, 0, _HEAD_CHARS)
    labels = _find_labels(match[1].split("\n")) if match else []
    is_exchange = labels and labels[0].role == "user"  # Some logs put `---` around each exchange instead.
    return match[0].count("\n") if match and not is_exchange else 0


def _cursor_labels(text: str, lines: list[str]) -> list[_SpeakerLabel]:
    """Find the labels of a Cursor export. The `---` above each tells it from a bold word in a reply."""
    if not _CURSOR_BANNER.search(text, 0, _HEAD_CHARS):
        return []
    labels, above = [], ""
    for number in _lines_outside_fences(lines):
        line = lines[number].strip().lower()
        if above == "---" and line in _CURSOR_LABELS:
            labels.append(_SpeakerLabel(number, _CURSOR_LABELS[line]))
        above = line or above
    return labels


def _label_time(label: _SpeakerLabel, dates: DateReader) -> float | None:
    """Return the time in a label's note, unless the note is a model's name or only a time of day."""
    return dates.parse(label.note) if _HAS_DATE.search(label.note) and not re.match(r"[A-Za-z]+-", label.note) else None


def _find_labels(lines: list[str], start: int = 0) -> list[_SpeakerLabel]:
    """Return the labels of the first style in which both sides speak. Lines in other styles are message text."""
    by_style: dict[str, list[_SpeakerLabel]] = {}
    for number in _lines_outside_fences(lines, start):
        line = lines[number][: _MAX_LABEL_CHARS + 1].replace("\xa0", " ").rstrip()
        for style, pattern in _LABEL_STYLES.items():
            if (match := pattern.match(line, 0, _MAX_LABEL_CHARS)) and match["name"].isascii():
                parts = match.groupdict()
                note = next((parts[key] for key in ("leading", "time", "note", "after") if parts.get(key)), "")
                label = _SpeakerLabel(number, match["name"].lower(), note, lines[number][match.end() :].lstrip())
                by_style.setdefault(style, []).append(label)
                break
    for candidates in by_style.values():
        clear_roles = {label.role for label in candidates if label.name not in _VAGUE_NAMES}
        chosen = [label for label in candidates if label.name not in _VAGUE_NAMES or label.role not in clear_roles]
        if {"user", "assistant"} <= {label.role for label in chosen}:
            return chosen
    return []


def _lines_outside_fences(lines: list[str], start: int = 0) -> Iterator[int]:
    """Yield the numbers of the non-empty lines outside code blocks. A fence that never closes is ordinary text."""
    fences = {number: match for number, line in enumerate(lines) if (match := _FENCE.match(line, 0, _MAX_LABEL_CHARS))}
    closable, longest = set(), {"`": 0, "~": 0}
    for number, match in reversed(fences.items()):
        mark = match[1]
        if len(mark) <= longest[mark[0]]:
            closable.add(number)
        if not match[2].strip():
            longest[mark[0]] = max(longest[mark[0]], len(mark))

    opened = ""
    for number in range(start, len(lines)):
        fence = fences.get(number)
        if opened:
            if fence and fence[1].startswith(opened) and not fence[2].strip():
                opened = ""
        elif fence and number in closable:
            opened = fence[1]
        elif lines[number]:
            yield number


def _split_turns(lines: list[str], labels: list[_SpeakerLabel]) -> Iterator[tuple[_SpeakerLabel, str]]:
    """Yield each label with its message, without the horizontal rule that may precede the next label."""
    for label, end in zip(labels, [*(following.line for following in labels[1:]), len(lines)], strict=False):
        text = "\n".join([label.text, *lines[label.line + 1 : end]]).strip("\n").rstrip()
        above, _, last = text.rpartition("\n")
        yield label, (above.rstrip() if last.strip() in ("---", "***", "___") else text)


def _specstory_labels(lines: list[str]) -> list[_SpeakerLabel]:
    """After the first label, ignore fences: replies can be cut off inside one, and nobody types such a line."""
    first = next(
        (number for number in _lines_outside_fences(lines) if _SPECSTORY_LABEL.match(lines[number])), len(lines)
    )
    matches = ((number, _SPECSTORY_LABEL.match(lines[number])) for number in range(first, len(lines)))
    return [_SpeakerLabel(number, match[1].lower(), match[2]) for number, match in matches if match]


def _fill_from_specstory(
    conversation: Conversation, lines: list[str], labels: list[_SpeakerLabel], dates: DateReader
) -> None:
    if session := _SPECSTORY_SESSION.search("\n".join(lines[: labels[0].line])):
        conversation.external_id, conversation.started = session[1], dates.parse(session[2])
    for label, text in _split_turns(_blank_comments(lines), labels):
        written_time, model = _TIME.search(label.note), _SPECSTORY_MODEL.search(label.note)
        time = dates.parse(written_time[0]) if written_time else None
        is_subagent = "sidechain" in label.note.lower()
        if model and not is_subagent:
            conversation.model = model[1]
        for message in _specstory_messages("user" if label.role == "user" else "assistant", text):
            if message.text:
                message.time, message.aside = time, "subagent" if is_subagent else None
                conversation.messages.append(message)


def _strip_time(heading: str) -> str:
    """Return the title in a heading, which may also have the time, or only that."""
    return _TIME.sub("", heading).replace("()", "").strip()


def _blank_comments(lines: list[str]) -> list[str]:
    prose = set(_lines_outside_fences(lines))
    return ["" if number in prose and _COMMENT.match(line) else line for number, line in enumerate(lines)]


def _specstory_messages(role: Role, text: str) -> Iterator[Message]:
    if role == "user":
        yield Message(role, _INJECTED.sub("", text).strip())
        return
    start = 0
    for block in _SPECSTORY_BLOCK.finditer(text):
        yield _specstory_reply(text[start : block.start()])
        inside = _SPECSTORY_MARKUP.sub("", block[3]).strip()
        if block[1] == "think":
            yield Message(role, inside, kind="thinking")
        else:
            yield Message(role, inside, kind="tool_call", tool=_specstory_tool(block[2], inside))
        start = block.end()
    yield _specstory_reply(text[start:])


def _specstory_reply(text: str) -> Message:
    """Strip the horizontal rules that separate a reply's text from its blocks."""
    return Message("assistant", text.strip().removeprefix("---\n").removesuffix("---").strip())


def _specstory_tool(attributes: str, text: str) -> ToolCall:
    name = _TOOL_NAME.search(attributes)
    command = _COMMAND.search(text) if 'data-tool-type="shell"' in attributes else None
    return ToolCall(name[1] if name else "", command=command[1] or command[2] if command else "")
