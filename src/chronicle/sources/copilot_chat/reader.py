"""A Copilot Chat session: stored whole, stored as a log of changes, or exported."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from chronicle.model import Conversation, Message
from chronicle.sources.copilot_chat.mutations import replayed
from chronicle.sources.copilot_chat.responses import reply_to
from chronicle.sources.kit.discovery import folder_of_uri
from chronicle.sources.kit.fields import (
    Record,
    dig,
    finish,
    latest,
    load,
    newest,
    objects,
    opening,
    side_file,
    string,
)
from chronicle.sources.kit.source import ParseResults, SourceItem, file_item
from chronicle.text.dates import parse_timestamp


def claim(path: Path) -> list[SourceItem] | None:
    records = opening(path, '"responderUsername"', '"requests"')
    if any(_is_session(record.get("v") if record.get("kind") == 0 else record) for record in records):
        return [file_item(path)]
    return [] if path.name == "workspace.json" and path.with_name("chatSessions").is_dir() else None


def _is_session(value: object) -> bool:
    marked = dig(value, "responderUsername") is not None or (dig(value, "sessionId") and dig(value, "creationDate"))
    return bool(marked) and isinstance(dig(value, "requests"), list)


def read(unit: SourceItem) -> ParseResults:
    records, problems = load(unit.path)
    is_whole = len(records) == 1 and "kind" not in records[0]
    session, taken_back = (records[0], []) if is_whole else replayed(records)
    requests = objects(session, "requests")
    messages = [message for request in requests for message in _exchange(request)]
    conversation = Conversation(
        source="copilot-chat",
        external_id=string(session, "sessionId") or _id_without_session(Path(unit.path), requests, messages),
        messages=messages,
        title=string(session, "customTitle") or string(session, "computedTitle"),
        folder=folder_of_uri(string(session, "workingDirectory")) or _workspace_folder(Path(unit.path)),
        model=latest(requests, "modelId").removeprefix("copilot/"),
        started=parse_timestamp(session.get("creationDate")),
        ended=parse_timestamp(session.get("lastMessageDate")),
        snapshot_time=newest([*requests, *taken_back], "timestamp"),
        rewound=bool(taken_back),
    )
    return finish(unit.path, conversation, problems, expected=bool(records) and session.get("requests") != [])


def _exchange(request: Record) -> Iterator[Message]:
    key, asked = string(request, "requestId"), parse_timestamp(request.get("timestamp"))
    if not request.get("isSystemInitiated"):
        yield Message("user", string(request, "message", "text") or string(request, "message"), asked, key)
    reply = reply_to(request)
    for number, message in enumerate(reply):
        message.time, message.key = asked, message.key or (key and f"{key}:{number}")
    # Only the end of a reply is timed, and a long run of an agent must not look like a pause before the next prompt.
    if said := [message for message in reply if message.is_dialogue]:
        said[-1].time = parse_timestamp(dig(request, "modelState", "completedAt")) or asked
    yield from reply


def _id_without_session(path: Path, requests: list[Record], messages: list[Message]) -> str:
    if path.parent.name.lower().endswith("chatsessions"):
        return path.stem
    first = string(requests[0], "requestId") if requests else ""
    return first or hashlib.sha256("\0".join(each.text for each in messages[:2]).encode()).hexdigest()[:32]


def _workspace_folder(path: Path) -> str:
    workspace = side_file(path.parent.parent / "workspace.json")
    if folder := string(workspace, "folder"):
        return folder_of_uri(folder)
    # A workspace of several folders is known by its `.code-workspace` file, which usually lies in or above them.
    listing = string(workspace, "workspace").rpartition("/")
    return folder_of_uri(listing[0]) if listing[2].endswith(".code-workspace") else ""
