"""The Markdown that SpecStory keeps of other apps' sessions."""

import re
from collections.abc import Iterator

from chronicle.model import Conversation, Message, Role, ToolCall
from chronicle.sources.exports.labels import Label, outside_fences, turns
from chronicle.sources.kit.fields import Clock

_TURN = re.compile(r"_\*\*(user|agent|assistant)\b([^*]{0,200})\*\*_\s*$", re.IGNORECASE)
_SESSION = re.compile(r"<!-- [^<>\n]{0,60}Session (\S+)(?: \(([^()]+)\))? -->", re.IGNORECASE)
_TIME = re.compile(r"(?<![\w-])\d{4}-\d\d-\d\d[ T_]\d\d[:-]\d\d(?:[:-]\d\d)?(?:\.\d+)?(?:Z| ?[+-]\d\d:?\d\d)?")
_MODEL = re.compile(r"\((?:model )?([A-Za-z][^\s,()]*)")
# A block that never closes runs to the end of its turn.
_BLOCK = re.compile(r"^<(think|tool-use)\b([^<>]*)>(.*?)(?:</\1>|\Z)", re.DOTALL | re.MULTILINE)
_FURNITURE = re.compile(r"</?details>|</?summary>|Thought Process(?=</summary>)|Tool use: \*\*[^*\n]*\*\*")
_TOOL_NAME = re.compile(r'data-tool-name="([^"]*)"')
_COMMAND = re.compile(r"^`([^`\n]+)`$|^```(?:bash|sh|shell)\n([^`]+)\n```", re.MULTILINE)
_COMMENT = re.compile(r"\s*<!--.*-->\s*$")
_INJECTED = re.compile(
    r"<(command-(?:name|message|args)|local-command-\w+|system-reminder|ide_\w+|environment_context)>.*?(?:</\1>|\Z)",
    re.DOTALL,
)


def labels(lines: list[str]) -> list[Label]:
    """Fences hide no turn here: replies get cut off inside one, and nobody types such a line."""
    first = next((number for number in outside_fences(lines) if _TURN.match(lines[number])), len(lines))
    matches = ((number, _TURN.match(lines[number])) for number in range(first, len(lines)))
    return [Label(number, found[1].lower(), found[2]) for number, found in matches if found]


def fill(conversation: Conversation, lines: list[str], found: list[Label], clock: Clock) -> None:
    if session := _SESSION.search("\n".join(lines[: found[0].line])):
        conversation.external_id, conversation.started = session[1], clock(session[2])
    for label, text in turns(_without_comments(lines), found):
        stated, model = _TIME.search(label.note), _MODEL.search(label.note)
        time = clock(stated[0]) if stated else None
        aside = "sidechain" in label.note.lower()
        if model and not aside:
            conversation.model = model[1]
        for message in _messages("user" if label.role == "user" else "assistant", text):
            if message.text:
                message.time, message.aside = time, "subagent" if aside else None
                conversation.messages.append(message)


def without_time(heading: str) -> str:
    """A heading holds the title, the time, or both."""
    return _TIME.sub("", heading).replace("()", "").strip()


def _without_comments(lines: list[str]) -> list[str]:
    prose = set(outside_fences(lines))
    return ["" if number in prose and _COMMENT.match(line) else line for number, line in enumerate(lines)]


def _messages(role: Role, text: str) -> Iterator[Message]:
    if role == "user":
        yield Message(role, _INJECTED.sub("", text).strip())
        return
    start = 0
    for block in _BLOCK.finditer(text):
        yield _reply(text[start : block.start()])
        inside = _FURNITURE.sub("", block[3]).strip()
        if block[1] == "think":
            yield Message(role, inside, kind="thinking")
        else:
            yield Message(role, inside, kind="tool_call", tool=_tool(block[2], inside))
        start = block.end()
    yield _reply(text[start:])


def _reply(text: str) -> Message:
    """Rules stand between a reply's text and its blocks."""
    return Message("assistant", text.strip().removeprefix("---\n").removesuffix("---").strip())


def _tool(attributes: str, text: str) -> ToolCall:
    name = _TOOL_NAME.search(attributes)
    command = _COMMAND.search(text) if 'data-tool-type="shell"' in attributes else None
    return ToolCall(name[1] if name else "", command=command[1] or command[2] if command else "")
