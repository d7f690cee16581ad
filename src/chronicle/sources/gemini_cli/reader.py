"""A Gemini CLI session, whole or as a log. Early Qwen Code wrote the same files."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from chronicle.model import Conversation, Message
from chronicle.sources.gemini_cli.log import Log
from chronicle.sources.gemini_cli.parts import Calls, parts_of, thoughts_in, typed_in, words_in
from chronicle.sources.kit.fields import (
    Record,
    as_subagent,
    dig,
    finish,
    head,
    latest,
    load,
    objects,
    opening,
    side_file,
    string,
)
from chronicle.sources.kit.source import ParseResults, SourceItem, file_item
from chronicle.text.dates import parse_timestamp

_REPLIES = ("gemini", "qwen")
_NOTICES = ("info", "warning", "error")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LISTED_FOLDER = re.compile(r"(?:^\s*- |working in the directory: )((?:/|[A-Za-z]:\\).*)", re.MULTILINE)


def claim(source: str, path: Path) -> list[SourceItem] | None:
    records = opening(path, '"projectHash"', '"lastUpdated"', '"messageId"')
    if any(record.keys() >= {"sessionId", "projectHash"} or dig(record, "$set", "lastUpdated") for record in records):
        turns = [*records, *objects(records[0], "messages")]
        is_qwen = ".qwen" in path.parts or any(turn.get("type") == "qwen" for turn in turns)
        return [file_item(path)] if is_qwen == (source == "qwen-code") else None
    is_prompt_log = records and records[0].keys() == {"sessionId", "messageId", "type", "message", "timestamp"}
    return [] if is_prompt_log else None


def read(source: str, unit: SourceItem) -> ParseResults:
    records, problems = load(unit.path)
    log, path = Log(records), Path(unit.path)
    messages = list(_messages(log))
    session_id = string(log.header, "sessionId") or path.stem
    nested = path.parent.parent.name == "chats"
    if nested or log.header.get("kind") == "subagent":
        parent = path.parent.name if nested or _UUID.fullmatch(path.parent.name) else session_id
        conversation = Conversation(source=source, external_id=parent, messages=as_subagent(messages, path.stem))
    else:
        conversation = Conversation(
            source=source,
            external_id=session_id,
            messages=messages,
            title=string(log.header, "summary"),
            model=latest(list(log.turns.values()), "model"),
            started=parse_timestamp(log.header.get("startTime")),
            ended=parse_timestamp(log.header.get("lastUpdated")),
        )
    conversation.folder = _folder(path.parent.parent.parent if nested else path.parent.parent, log, messages)
    return finish(unit.path, conversation, problems, expected=not _is_unused(records, log))


def _is_unused(records: list[Record], log: Log) -> bool:
    """Whether the app was started and nothing was asked."""
    known = all(each.keys() & {"type", "$set", "$patch", "$rewindTo"} or _is_bare_header(each) for each in records)
    # A prompt with words, of which none were kept, was the app's own.
    return known and all(
        turn.get("type") in _NOTICES or (turn.get("type") == "user" and words_in(parts_of(turn.get("content"))))
        for turn in log.turns.values()
    )


def _is_bare_header(record: Record) -> bool:
    lists = (value for key, value in record.items() if key != "messages" and objects(value))
    return "projectHash" in record and not any(lists)


def _messages(log: Log) -> Iterator[Message]:
    calls = Calls()
    for turn_id, turn in log.turns.items():
        if turn_id in log.summaries:
            summary = words_in(parts_of(turn.get("content")))
            yield Message("assistant", summary, parse_timestamp(turn.get("timestamp")), turn_id, "summary")
            continue
        for message in _messages_of(turn, calls):
            message.time = message.time or parse_timestamp(turn.get("timestamp"))
            message.key = message.key or f"{message.kind}:{turn_id}"
            message.aside = "branch" if turn_id in log.taken_back else None
            yield message


def _messages_of(turn: Record, calls: Calls) -> Iterator[Message]:
    kind, parts = string(turn, "type").lower(), parts_of(turn.get("content"))
    if kind == "user":
        yield from calls.results(parts)
        yield Message("user", typed_in(parts_of(turn.get("displayContent"))) or typed_in(parts))
    elif kind in _REPLIES:
        thoughts = [f"{string(each, 'subject')}\n{string(each, 'description')}" for each in objects(turn, "thoughts")]
        yield Message("assistant", "\n\n".join(thoughts).strip() or thoughts_in(parts), kind="thinking")
        yield Message("assistant", words_in(parts))
        for call in objects(turn, "toolCalls") or objects([part.get("functionCall") for part in parts]):
            yield calls.call(call)
            if response := _response_to(call):
                result = calls.result(string(call, "id"), response, string(call, "status"))
                result.time = parse_timestamp(call.get("timestamp"))
                yield result


def _response_to(call: Record) -> object:
    """A call's `result` may hold the answers to every call of its turn."""
    parts = parts_of(call.get("result"))
    answers = objects([part.get("functionResponse") for part in parts])
    own = [answer for answer in answers if answer.get("id") == call.get("id")] or answers
    # Some tools answer with a bare acknowledgement, and their output follows as parts of its own.
    return words_in(parts) or (own[0].get("response") if own else string(call, "resultDisplay"))


def _folder(project: Path, log: Log, messages: list[Message]) -> str:
    """The session has only a hash of its folder. Failing a note beside it, try every path that is known."""
    with suppress(OSError):
        if noted := head(project / ".project_root").strip():
            return noted
    registry = dig(side_file(project.parent.parent / "projects.json"), "projects")
    names: Record = registry if isinstance(registry, dict) else {}
    named = (folder for folder, name in names.items() if name == project.name)
    wanted = string(log.header, "projectHash") or project.name
    hashed = (
        folder
        for folder in (*names, *_folders_mentioned(log, messages))
        if hashlib.sha256(folder.encode()).hexdigest() == wanted
    )
    return next(named, "") or next(hashed, "")


def _folders_mentioned(log: Log, messages: list[Message]) -> set[str]:
    context = words_in(parts_of(next(iter(log.turns.values()), {}).get("content")))
    tools = [message.tool for message in messages if message.tool]
    paths = {path for tool in tools for path in (*tool.reads, *tool.writes, tool.folder)}
    above = {path[: step.start()] for path in paths for step in re.finditer(r"[/\\]|\Z", path[:1000])}
    return above | {folder.strip() for folder in _LISTED_FOLDER.findall(context)}
