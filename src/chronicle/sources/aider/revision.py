"""The last pass over a run of Aider: the user's commands, and the commands and edits that Aider only reports."""

import re
from collections.abc import Iterator

from chronicle.model import EXTRACT_SEPARATOR, Conversation, Message, ToolCall
from chronicle.sources.kit.dialogue import shell_escape
from chronicle.sources.kit.revision import revise

_TEST_FAILED = re.compile(r"Added \d+ lines? of output to the chat\.")  # `/test` adds its output only after a failure.
_ASKED_TO_RUN = re.compile(r"^Run shell commands?\? ", re.MULTILINE)
_REPORTED = re.compile(
    r"^(?:Running (?P<ran>.+)"
    r"|(?P<refused>.+)\nRun shell command\? .*: [nsd]"
    r"|Skipping edits to (?P<skipped>.+?)(?: that matches gitignore spec\.)?)$",
    re.MULTILINE,
)


def upgrade(conversation: Conversation) -> None:
    for call, output in zip(conversation.messages, conversation.messages[1:], strict=False):
        if call.tool and call.tool.name == "/test" and output.role == "tool" and _TEST_FAILED.match(output.text):
            call.tool.outcome = "failed"
    revise(conversation, _expand)


def _expand(message: Message, _call: Message | None) -> list[Message]:
    if message.tool and message.role == "user":
        if message.tool.name == "/git":
            message.tool.command = message.text.removeprefix("/")
        return [*shell_escape(message), message]
    return [message, *_reported_calls(message)] if message.role == "tool" else [message]


def _reported_calls(output: Message) -> Iterator[Message]:
    asked = _ASKED_TO_RUN.search(output.text)
    for number, match in enumerate(_REPORTED.finditer(output.text)):
        if match["skipped"]:
            tool = ToolCall("edit", outcome="declined", writes=(match["skipped"],))
        elif match["refused"]:
            tool = ToolCall("shell", outcome="declined", command=match["refused"])
        elif asked and asked.start() < match.start():
            tool = ToolCall("shell", command=match["ran"])  # Aider logs neither its output nor its exit code.
        else:
            continue
        key = f"{output.key}{EXTRACT_SEPARATOR}call{number}"
        yield Message("assistant", tool.command or tool.writes[0], None, key, "tool_call", output.aside, tool)
