"""What of a block is indexed, and as which terms. Any change to that must raise VERSION."""

import re
from collections.abc import Iterator
from enum import IntEnum

from msgspec import Struct

from chronicle.activity import errors
from chronicle.archive.blocks import Block
from chronicle.model import Message
from chronicle.text import masking, words
from chronicle.text.splitter import split_into_passages

VERSION = f"1.{words.VERSION}.{masking.VERSION}.{errors.VERSION}"

_LONGEST_COMMAND = 400
_OWN_TOOL = re.compile(
    r"(?:search_history|get_chat_logs|sync_workspace_data|compile_project_insights|maintain_storage"
    r"|manage_session_state|save_handoff_receipt|get_handoff_status)$"
)
_OWN_COMMAND = re.compile(
    r"(?:^|[\s/\\;&|])chronicle(?:\.exe)?\s+(?:--demo\s+)?"
    r"(?:search|grep|show|list|fix|commands|blame|handoff|summary|insights|knowledge|export|resume|prune)\b"
)


class PassageKind(IntEnum):
    """Stored by number."""

    DIALOGUE = 0
    TITLE = 1
    SUMMARY = 2
    ASIDE = 3
    CALL = 4
    ERROR = 5


class BlockTerms(Struct):
    """A block as the index takes it."""

    spans: list[tuple[int, int, int, int, int, int | None]]  # The kind, first, last, start, stop and time of each.
    columns: list[tuple[bytes, bytes, bytes]]  # The assistant's, the user's and other terms of each.
    bulk: bytes


def is_chronicle_call(message: Message) -> bool:
    """Chronicle's calls and replies are left out of searches, or each would find the earlier ones."""
    tool = message.tool
    if tool is None:
        return False
    if tool.command:
        return "chronicle" in tool.command and _OWN_COMMAND.search(tool.command) is not None
    return len(tool.name) > 12 and _OWN_TOOL.search(tool.name) is not None


def ranked_text(message: Message) -> tuple[PassageKind, str] | None:
    """The part of a message that is ranked with BM25, and as what."""
    tool = message.tool
    if message.kind == "text":
        return PassageKind.DIALOGUE if message.is_dialogue else PassageKind.ASIDE, message.text
    if message.kind == "summary":
        return PassageKind.SUMMARY, message.text
    if tool is None or is_chronicle_call(message):
        return None
    if message.kind == "tool_call":
        return PassageKind.CALL, tool.command[:_LONGEST_COMMAND] or " ".join((*tool.writes, *tool.reads))
    failed = tool.outcome == "failed"
    # A file that was read may be full of the word "error".
    if failed or (tool.command and not tool.reads):
        return PassageKind.ERROR, "\n".join(errors.error_lines(message.text, failed))
    return None


def terms_of(block: Block) -> BlockTerms:
    bulky = [
        message.text
        for message in block.messages
        if message.kind != "text" and message.kind != "summary" and not is_chronicle_call(message)
    ]
    found = BlockTerms([], [], words.vocabulary("\n".join(bulky)))
    if block.title:
        found.spans.append((PassageKind.TITLE.value, 0, 0, 0, 0, None))
        found.columns.append((b"", b"", words.index_text(masking.mask(block.title))))
    offset = block.place.position
    for kind, texts in _ranked_texts(block):
        for pieces in split_into_passages((place, text, block.messages[place].time) for place, text in texts.items()):
            said = {"assistant": "", "user": "", "tool": ""}
            for place, start, stop in pieces:
                message = block.messages[place]
                said[message.role if message.kind == "text" else "tool"] += texts[place][start:stop] + "\n"
            assistant, user, other = (words.index_text(text) if text else b"" for text in said.values())
            (first, start, _), (last, _, stop) = pieces[0], pieces[-1]
            time = block.messages[first].time
            found.spans.append((kind.value, offset + first, offset + last, start, stop, int(time) if time else None))
            found.columns.append((assistant, user, other))
    return found


def _ranked_texts(block: Block) -> Iterator[tuple[PassageKind, dict[int, str]]]:
    by_kind: dict[PassageKind, dict[int, str]] = {}
    seen: set[str] = set()
    for place, message in enumerate(block.messages):
        kind, text = ranked_text(message) or (PassageKind.CALL, "")
        if kind == PassageKind.SUMMARY:
            # No passage spans a compaction: an agent may search only for what lies before its last one.
            yield from by_kind.items()
            by_kind, seen = {}, set()
        elif kind >= PassageKind.CALL:
            # A command that is run twenty times is no more about its subject.
            if text in seen:
                continue
            seen.add(text)
        if text:
            # Were secrets ranked, a search's scores would tell which guesses at one are right.
            by_kind.setdefault(kind, {})[place] = masking.mask(text)
    yield from by_kind.items()
