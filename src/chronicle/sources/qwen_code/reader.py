"""A Qwen Code session: a tree of records, in which a rewind starts a new branch."""

from collections.abc import Iterator
from pathlib import Path

from chronicle.model import Aside, Conversation, Message
from chronicle.sources.gemini_cli import reader as gemini
from chronicle.sources.gemini_cli.parts import Calls, parts_of, thoughts_in, typed_in, words_in
from chronicle.sources.kit.fields import Record, dig, finish, latest, load, objects, opening, string
from chronicle.sources.kit.source import ParseResults, SourceItem, file_item
from chronicle.text.dates import parse_timestamp

_OFF_TREE = ("session_artifact", "session_sources")  # Notes that may be written last without being the latest turn.


def claim(path: Path) -> list[SourceItem] | None:
    # Claude Code's records have the same outer fields, with `content` where these have `parts`.
    for record in opening(path, '"parentUuid"', '"sessionId"'):
        if record.keys() >= {"uuid", "sessionId"} and (dig(record, "message", "parts") or "systemPayload" in record):
            return [file_item(path)]
    return gemini.claim("qwen-code", path)


def read(unit: SourceItem) -> ParseResults:
    records, problems = load(unit.path)
    if records and "projectHash" in records[0]:
        return gemini.read("qwen-code", unit)
    main = [each for each in records if not (each.get("isSidechain") or string(each, "subtype").startswith(_OFF_TREE))]
    live, calls = _live_branch(main), Calls()
    messages: list[Message] = []
    for record in records:
        uuid = string(record, "uuid")
        aside: Aside | None = "subagent" if record.get("isSidechain") else "branch" if uuid not in live else None
        for message in _messages_of(record, calls):
            message.time, message.aside = parse_timestamp(record.get("timestamp")), aside
            message.key = message.key or (uuid and f"{message.kind}:{uuid}")
            messages.append(message)
    conversation = Conversation(
        source="qwen-code",
        external_id=latest(records, "sessionId") or Path(unit.path).stem,
        messages=messages,
        title=latest(main, "systemPayload", "customTitle"),
        folder=latest(records[::-1], "cwd"),
        branch=latest(main, "gitBranch"),
        model=latest(main, "model"),
    )
    spoken = any(record.get("type") != "system" and not _is_automatic(record) for record in records)
    return finish(unit.path, conversation, problems, expected=spoken)


def _live_branch(records: list[Record]) -> set[str]:
    """The ids on the way back from the last record. Where a link is missing, the order of the file bridges the gap."""
    positions: dict[str, int] = {}
    for position, record in enumerate(records):
        positions.setdefault(string(record, "uuid"), position)
    live = {""}
    position = len(records) - 1
    while position >= 0:
        record = records[position]
        live.add(string(record, "uuid"))
        starts_anew = record.get("subtype") == "rewind" or record.get("type") == "user"
        if starts_anew and record.get("parentUuid", "") is None:
            break
        parent = string(record, "parentUuid")
        position = min(positions.get(parent, position) if parent else position, position - 1)
    return live


def _is_automatic(record: Record) -> bool:
    typed = record.get("subtype") in (None, "mid_turn_user_message")
    return record.get("type") == "user" and (not typed or record.get("provenance") in ("mod_prompt", "system"))


def _messages_of(record: Record, calls: Calls) -> Iterator[Message]:
    kind, parts = string(record, "type").lower(), parts_of(dig(record, "message", "parts"))
    if kind == "user" and not _is_automatic(record):
        yield Message("user", string(record, "systemPayload", "displayText") or typed_in(parts))
    elif kind == "assistant":
        yield Message("assistant", thoughts_in(parts), kind="thinking")
        yield Message("assistant", words_in(parts))
        yield from map(calls.call, objects([part.get("functionCall") for part in parts]))
    elif kind == "tool_result":
        yield from calls.results(parts, string(record, "toolCallResult", "status"))
    elif record.get("subtype") == "chat_compression":
        # The summary comes first; copies of the latest turns follow it.
        for summary in objects(record, "systemPayload", "compressedHistory")[:1]:
            yield Message("assistant", words_in(parts_of(summary.get("parts"))), kind="summary")
