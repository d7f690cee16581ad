"""Which text of a block is indexed, and under which terms. Any change to that must raise VERSION."""

import re
from collections.abc import Iterator
from enum import IntEnum

from msgspec import Struct
from msgspec.structs import replace

from chronicle.activity import errors
from chronicle.activity.writing import subagent_report, written_text
from chronicle.archive.blocks import Block
from chronicle.model import Message, Outcome, ToolCall
from chronicle.text import masking, words
from chronicle.text.splitter import split_into_passages

VERSION = f"2.{words.VERSION}.{masking.VERSION}.{errors.VERSION}"

_MAX_COMMAND_CHARS = 400
_CHRONICLE_TOOL = re.compile(
    r"(?:search_history|get_chat_logs|sync_workspace_data|compile_project_insights|maintain_storage"
    r"|manage_session_state|save_handoff_receipt|get_handoff_status)$"
)
_CHRONICLE_COMMAND = re.compile(
    r"(?:^|[\s/\\;&|])chronicle(?:\.exe)?\s+(?:--demo\s+)?"
    r"(?:search|grep|show|list|fix|commands|blame|handoff|summary|insights|knowledge|export|resume|prune)\b"
)


class PassageKind(IntEnum):
    """The numbers are stored in the archive."""

    DIALOGUE = 0
    TITLE = 1
    SUMMARY = 2
    ASIDE = 3
    CALL = 4
    ERROR = 5
    WRITING = 6  # Prose in a tool call, such as a plan or a commit message.
    REPORT = 7  # What a subagent reported.


class BlockTerms(Struct):
    """A block's passages and terms, ready to be written to the indexes."""

    spans: list[tuple[int, int, int, int, int, int | None]]  # Each passage's kind, first, last, start, stop, time.
    columns: list[tuple[bytes, bytes, bytes]]  # Each passage's terms: the assistant's, the user's and others.
    tool_words: bytes  # The distinct words of its tool calls, tool output and thinking.
    outcomes: set[Outcome]  # Of its commands.


def is_chronicle_call(message: Message) -> bool:
    """Whether it is a call to Chronicle or its reply. Searches skip these, or each would find the earlier ones."""
    tool = message.tool
    if tool is None:
        return False
    if tool.command:
        return "chronicle" in tool.command and _CHRONICLE_COMMAND.search(tool.command) is not None
    return len(tool.name) > 12 and _CHRONICLE_TOOL.search(tool.name) is not None


def ranked_texts(message: Message) -> dict[PassageKind, str]:
    """The parts of a message that BM25 ranks, by kind. Some may be empty."""
    tool = message.tool
    if message.kind == "text":
        return {PassageKind.DIALOGUE if message.is_dialogue else PassageKind.ASIDE: message.text}
    if message.kind == "summary":
        return {PassageKind.SUMMARY: message.text}
    if tool is None or is_chronicle_call(message):
        return {}
    if message.kind == "tool_call":
        call = tool.command[:_MAX_COMMAND_CHARS] or " ".join((*tool.writes, *tool.reads))
        return {PassageKind.CALL: call, PassageKind.WRITING: written_text(message)}
    failed = tool.outcome == "failed"
    # Skip commands that only read a file, which may be full of the word "error".
    if failed or (tool.command and not tool.reads):
        return {PassageKind.ERROR: "\n".join(errors.error_lines(message.text, failed))}
    return {PassageKind.REPORT: subagent_report(message)}


def terms_of(block: Block) -> BlockTerms:
    unranked = [
        message.text
        for message in block.messages
        if message.kind != "text" and message.kind != "summary" and not is_chronicle_call(message)
    ]
    outcomes = {message.tool.outcome for message in block.messages if message.tool and message.tool.command}
    found = BlockTerms([], [], words.vocabulary(*unranked), outcomes)
    if block.title:
        found.spans.append((PassageKind.TITLE.value, 0, 0, 0, 0, None))
        found.columns.append((b"", b"", words.index_text(masking.mask(block.title))))
    offset = block.start.position
    for kind, texts in _texts_by_kind(block):
        for pieces in split_into_passages((index, text, block.messages[index].time) for index, text in texts.items()):
            text_by_role = {"assistant": "", "user": "", "tool": ""}
            for index, start, stop in pieces:
                message = block.messages[index]
                text_by_role[message.role if message.kind == "text" else "tool"] += texts[index][start:stop] + "\n"
            assistant, user, other = (words.index_text(text) if text else b"" for text in text_by_role.values())
            (first, start, _), (last, _, stop) = pieces[0], pieces[-1]
            time = block.messages[first].time
            found.spans.append((kind.value, offset + first, offset + last, start, stop, int(time) if time else None))
            found.columns.append((assistant, user, other))
    return found


def _texts_by_kind(block: Block) -> Iterator[tuple[PassageKind, dict[int, str]]]:
    by_kind: dict[PassageKind, dict[int, str]] = {}
    seen: set[str] = set()
    for index, message in enumerate(block.messages):
        if message.kind == "summary":
            # No passage spans a compaction: in its own conversation, an agent searches only what came before one.
            yield from by_kind.items()
            by_kind, seen = {}, set()
        for kind, text in ranked_texts(message).items():
            # Running a command twenty times doesn't make the conversation more relevant to it.
            if text and not (kind >= PassageKind.CALL and text in seen):
                seen.add(text)
                # If secrets were indexed, search scores would confirm guesses at them.
                by_kind.setdefault(kind, {})[index] = _masked(message, kind, text)
    yield from by_kind.items()


def _masked(message: Message, kind: PassageKind, text: str) -> str:
    """Mask one of the `ranked_texts`. Part of a secret is not recognised, so an excerpt's source is masked instead."""
    tool = message.tool
    if tool is None or not _is_excerpt(kind, text, tool):
        return masking.mask(text)
    if message.kind == "tool_call" and tool.command:
        masked = replace(message, tool=replace(tool, command=masking.mask(tool.command)))
    else:
        masked = replace(message, text=masking.mask(message.text))
    return text if masked == message else ranked_texts(masked).get(kind, "")


def _is_excerpt(kind: PassageKind, text: str, tool: ToolCall) -> bool:
    if kind == PassageKind.ERROR:
        # Whole lines that report an error stand on their own, which spares masking most of the long outputs.
        return not all(errors.is_whole_failure_line(line) for line in text.split("\n"))
    return kind == PassageKind.WRITING or (kind == PassageKind.CALL and len(tool.command) > _MAX_COMMAND_CHARS)
