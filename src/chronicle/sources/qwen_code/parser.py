"""Parses a Qwen Code session: a tree of records, in which a rewind starts a new branch."""

from collections.abc import Iterator
from pathlib import Path

from chronicle.model import Aside, Conversation, Message
from chronicle.sources.gemini_cli import parser as gemini
from chronicle.sources.gemini_cli.parser import FunctionCalls, as_parts, thought_text, typed_text, visible_text
from chronicle.sources.kit.builder import finish
from chronicle.sources.kit.fields import Record, dig, get_dicts, get_str, last_str
from chronicle.sources.kit.jsonl import load_objects, peek_objects
from chronicle.sources.kit.source import ParseResults, SourceItem, file_item
from chronicle.text.dates import parse_timestamp

# These records may be written last without being the latest turn.
_OFF_TREE_SUBTYPES = ("session_artifact", "session_sources")


def detect(path: Path) -> list[SourceItem] | None:
    # Claude Code's records have the same outer fields, with `content` where these have `parts`.
    for record in peek_objects(path, '"parentUuid"', '"sessionId"'):
        if record.keys() >= {"uuid", "sessionId"} and (dig(record, "message", "parts") or "systemPayload" in record):
            return [file_item(path)]
    return gemini.detect(path, "qwen-code")


def parse(item: SourceItem) -> ParseResults:
    records, problems = load_objects(item.path)
    if records and "projectHash" in records[0]:
        return gemini.parse(item, "qwen-code")
    main = list(filter(_is_in_main_tree, records))
    current, calls = _current_branch(main), FunctionCalls()
    messages: list[Message] = []
    for record in records:
        uuid = get_str(record, "uuid")
        aside: Aside | None = "subagent" if record.get("isSidechain") else "branch" if uuid not in current else None
        for message in _record_messages(record, calls):
            message.time, message.aside = parse_timestamp(record.get("timestamp")), aside
            message.key = message.key or (uuid and f"{message.kind}:{uuid}")
            messages.append(message)
    conversation = Conversation(
        source="qwen-code",
        external_id=last_str(records, "sessionId") or Path(item.path).stem,
        messages=messages,
        title=last_str(main, "systemPayload", "customTitle"),
        folder=last_str(records[::-1], "cwd"),
        branch=last_str(main, "gitBranch"),
        model=last_str(main, "model"),
    )
    has_content = any(record.get("type") != "system" and not _is_automatic(record) for record in records)
    return finish(item.path, conversation, problems, expect_messages=has_content)


def _is_in_main_tree(record: Record) -> bool:
    return not (record.get("isSidechain") or get_str(record, "subtype").startswith(_OFF_TREE_SUBTYPES))


def _current_branch(records: list[Record]) -> set[str]:
    """Return the ids of the last record and its ancestors. The previous record replaces a missing parent."""
    positions: dict[str, int] = {}
    for position, record in enumerate(records):
        positions.setdefault(get_str(record, "uuid"), position)
    current = {""}
    position = len(records) - 1
    while position >= 0:
        record = records[position]
        current.add(get_str(record, "uuid"))
        starts_anew = record.get("subtype") == "rewind" or record.get("type") == "user"
        if starts_anew and record.get("parentUuid", "") is None:
            break
        parent = get_str(record, "parentUuid")
        position = min(positions.get(parent, position) if parent else position, position - 1)
    return current


def _is_automatic(record: Record) -> bool:
    """Whether the app wrote this record in the user's name."""
    typed = record.get("subtype") in (None, "mid_turn_user_message")
    return record.get("type") == "user" and (not typed or record.get("provenance") in ("mod_prompt", "system"))


def _record_messages(record: Record, calls: FunctionCalls) -> Iterator[Message]:
    kind, parts = get_str(record, "type").lower(), as_parts(dig(record, "message", "parts"))
    if kind == "user" and not _is_automatic(record):
        yield Message("user", get_str(record, "systemPayload", "displayText") or typed_text(parts))
    elif kind == "assistant":
        yield Message("assistant", thought_text(parts), kind="thinking")
        yield Message("assistant", visible_text(parts))
        yield from map(calls.call, get_dicts([part.get("functionCall") for part in parts]))
    elif kind == "tool_result":
        yield from calls.results(parts, get_str(record, "toolCallResult", "status"))
    elif record.get("subtype") == "chat_compression":
        # The summary comes first; copies of the latest turns follow it.
        for summary in get_dicts(record, "systemPayload", "compressedHistory")[:1]:
            yield Message("assistant", visible_text(as_parts(summary.get("parts"))), kind="summary")
