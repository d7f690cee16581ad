"""A Copilot CLI session, with its subagents' work in the same log."""

import re
from collections.abc import Iterator
from pathlib import Path

from chronicle.model import Aside, Conversation, Message, Outcome, Problem
from chronicle.sources.copilot_cli import WORKSPACE_FILE
from chronicle.sources.copilot_cli.events import events
from chronicle.sources.copilot_cli.workspace import workspace_fields
from chronicle.sources.kit.fields import Record, dig, finish, latest, newest, objects, opening, string
from chronicle.sources.kit.source import ParseResults, SourceItem, file_item
from chronicle.sources.kit.tools import ToolCalls
from chronicle.text.dates import parse_timestamp

_TELLING_EVENTS = ("session.start", "session.resume", "user.message", "assistant.message")
_SILENT_EVENTS = ("session.", "system.", "hook.", "skill.", "model.", "abort")
_HELPERS = {WORKSPACE_FILE, "session.db", ".workspace-fork.lock", "checkpoints", "rewind-file-snapshots"}
_EXIT_NOTE = re.compile(r"\n?<[^<>\n]*exit code (-?\d+)>\s*\Z")


def claim(path: Path) -> list[SourceItem] | None:
    for event in opening(path, *_TELLING_EVENTS):
        if event.get("type") in _TELLING_EVENTS and event.keys() >= {"data", "timestamp"}:
            return [file_item(path, [path.with_name(WORKSPACE_FILE)])]
    # The app's working files lie in and under a session's folder.
    inside = any(
        (folder / WORKSPACE_FILE).is_file() and (folder / "events.jsonl").is_file() for folder in path.parents[:2]
    )
    return [] if inside and _HELPERS & {path.name, path.parent.name} else None


def read(unit: SourceItem) -> ParseResults:
    found = list(events(unit.path))
    log = objects(found)
    main = [event for event in log if not _is_delegated(event)]
    start = next((event.get("data") for event in log if event.get("type") == "session.start"), None)
    workspace = workspace_fields(unit.related[0]) if unit.related else {}
    if string(start, "sessionId") not in ("", workspace.get("id", string(start, "sessionId"))):
        workspace = {}  # Another session's, beside a copied log.
    path, messages = Path(unit.path), list(_messages(log))
    title = workspace.get("name") or workspace.get("summary", "")
    prompt = next((message.text for message in messages if message.role == "user"), "")
    repository = string(start, "context", "repository") or workspace.get("repository", "")
    host = string(start, "context", "repositoryHost") or "github.com"
    on_github = (string(start, "context", "hostType") or workspace.get("host_type", "github")) == "github"
    conversation = Conversation(
        source="copilot-cli",
        external_id=string(start, "sessionId")
        or workspace.get("id")
        or (path.parent.name if path.stem == "events" else path.stem),
        messages=messages,
        title="" if title.split() == prompt.split() else title,
        folder=string(start, "context", "cwd") or workspace.get("cwd") or latest(main, "data", "context", "cwd"),
        remote=f"https://{host}/{repository}" if repository and on_github else "",
        branch=workspace.get("branch") or latest(main, "data", "context", "branch"),
        model=latest(main, "data", "model") or latest(main, "data", "newModel") or string(start, "selectedModel"),
        snapshot_time=newest(log, "timestamp"),
        rewound=any(event.get("type") == "session.snapshot_rewind" for event in log),
    )
    spoken = any(not string(event, "type").startswith(_SILENT_EVENTS) for event in log)
    return finish(unit.path, conversation, [each for each in found if isinstance(each, Problem)], expected=spoken)


def _is_delegated(event: Record) -> bool:
    return bool(event.get("agentId") or dig(event, "data", "parentToolCallId"))


def _messages(log: list[Record]) -> Iterator[Message]:
    traffic = ToolCalls()
    called: set[str] = set()
    taken_back = _taken_back(log)
    for position, event in enumerate(log):
        aside: Aside | None = "subagent" if _is_delegated(event) else "branch" if position in taken_back else None
        event_id = string(event, "id")
        for message in (*_words_of(event), *_traffic_of(event, traffic, called)):
            message.time, message.aside = parse_timestamp(event.get("timestamp")), aside
            message.key = message.key or (event_id and f"{message.kind}:{event_id}")
            yield message


def _taken_back(log: list[Record]) -> set[int]:
    """The positions of the events that a rewind removed, where the log still has them."""
    positions = {string(event, "id"): position for position, event in enumerate(log)}
    return {
        position
        for end, event in enumerate(log)
        if event.get("type") == "session.snapshot_rewind"
        for position in range(positions.get(string(event, "data", "upToEventId") or "none", end), end)
    }


def _words_of(event: Record) -> Iterator[Message]:
    kind, data = string(event, "type").lower(), event.get("data")
    text = string(data, "content")
    if kind == "user.message":
        sent_by_app = string(data, "source").startswith(("skill-", "agent-", "system")) and not _is_delegated(event)
        if not (
            sent_by_app
            or text.startswith(("<skill-context", "<system_notification>"))
            or dig(data, "isAutopilotContinuation")
        ):
            yield Message("user", text)
    elif kind == "assistant.message":
        yield Message("assistant", string(data, "reasoningText"), kind="thinking")
        yield Message("assistant", text)
    elif kind == "assistant.reasoning":
        yield Message("assistant", text, kind="thinking")
    elif kind == "session.compaction_complete":
        yield Message("assistant", string(data, "summaryContent"), kind="summary")


def _traffic_of(event: Record, traffic: ToolCalls, called: set[str]) -> Iterator[Message]:
    kind, data = event.get("type"), event.get("data")
    # A call is logged when the model asks for it and again when it starts; either may be the only one.
    starts = kind in ("tool.execution_start", "tool.user_requested")
    for call in objects([data]) if starts else objects(data, "toolRequests"):
        call_id = string(call, "toolCallId")
        if call_id not in called or not starts:
            called.add(call_id)
            yield traffic.call(string(call, "toolName") or string(call, "name"), call.get("arguments"), call_id)
    if kind == "tool.execution_complete":
        text = string(data, "result", "content") or string(data, "error", "message") or string(data, "error")
        result = traffic.result(text or string(data, "result"), string(data, "toolCallId"))
        assert result.tool
        result.tool.outcome = _outcome(data, text, ran=bool(result.tool.command))
        edited = (string(edit, "path") for edit in objects(data, "fileEdits"))
        result.tool.writes = tuple(filter(None, edited)) or result.tool.writes
        yield result


def _outcome(data: object, text: str, *, ran: bool) -> Outcome:
    """`success` says only that the tool ran, whatever the command's exit code."""
    if dig(data, "success") is False or dig(data, "error"):
        return "failed"
    exit_code = dig(data, "shellExecution", "exitCode")
    if exit_code is None and ran and (noted := _EXIT_NOTE.search(text[-200:])):
        exit_code = int(noted[1])
    if exit_code is None:
        return "unknown" if ran else "ok"
    return "failed" if exit_code else "ok"
