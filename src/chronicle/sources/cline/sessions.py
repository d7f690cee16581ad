"""A Cline session: `<id>.messages.json`, its manifest `<id>.json`, and a further messages file per subagent."""

from pathlib import Path

from chronicle.model import Conversation, Message, Problem
from chronicle.sources.cline import MESSAGES, TASKS, session_unit
from chronicle.sources.kit.fields import as_subagent, dig, finish, latest, load, objects, opening, side_file, string
from chronicle.sources.kit.source import ParseResults, SourceItem, file_item
from chronicle.sources.task_folders.history import messages_in
from chronicle.text.dates import parse_timestamp

_SUBAGENTS = ("subagent", "teammate")


def claim(path: Path) -> list[SourceItem] | None:
    first = next(iter(opening(path, '"agent"', '"session_id"', '"source_message_count"')), {})
    if first.get("agent") in ("lead", *_SUBAGENTS) and "sessionId" in first and "messages" in first:
        return [session_unit(str(path))]
    is_manifest = "session_id" in first and "workspace_root" in first and "messages" not in first
    is_helper = path.name.endswith((".compaction.json", "hooks.jsonl")) and any(path.parent.glob(f"*{MESSAGES}"))
    return [] if is_manifest or is_helper else None


def read(unit: SourceItem) -> ParseResults:
    records, problems = load(unit.path)
    session = records[0] if len(records) == 1 else {}
    turns = objects(session, "messages")
    messages = messages_in(turns, tagged=False)
    manifest = side_file(unit.related[0])
    own_id = string(session, "sessionId") or string(manifest, "session_id") or Path(unit.path).parent.name
    if session.get("agent") in _SUBAGENTS:
        parent = own_id.partition("__")[0] if "__" in own_id else Path(unit.path).parent.name
        conversation = Conversation(source="cline", external_id=parent, messages=as_subagent(messages, own_id))
    else:
        conversation = Conversation(
            source="cline",
            external_id=own_id,
            messages=messages,
            title=string(manifest, "metadata", "title"),
            folder=string(manifest, "cwd") or string(manifest, "workspace_root"),
            branch=string(manifest, "metadata", "git", "branch"),
            remote=string(manifest, "metadata", "git", "url"),
            model=latest(turns, "modelInfo", "id") or string(manifest, "model"),
            scripted=dig(manifest, "interactive") is False,
            started=parse_timestamp(dig(manifest, "started_at")),
            ended=parse_timestamp(session.get("updated_at")),
        )
    if task_files := unit.related[1:]:
        problems += _restore_start(conversation, file_item(task_files[0], task_files[1:]))
    return finish(unit.path, conversation, problems, expected=bool(records) and session.get("messages") != [])


def _restore_start(session: Conversation, task_unit: SourceItem) -> list[Problem]:
    """Conversion truncates the history, so take it from the task folder and only what follows from the session."""
    reading = list(TASKS.read(task_unit))
    for task in reading:
        if isinstance(task, Conversation):
            session.messages = task.messages + _after(task.messages, session.messages)
            session.folder, session.model = session.folder or task.folder, session.model or task.model
    return [each for each in reading if isinstance(each, Problem)]


def _after(old: list[Message], session: list[Message]) -> list[Message]:
    end = max(message.time or 0 for message in old)
    # Where the copied turns got new times, only their words show that they are copies.
    restamped = all((message.time or 0) > end for message in session)
    copies = {message.text.strip() for message in old if message.role == "user"} if restamped else set()
    for position, message in enumerate(session):
        if message.role == "user" and (message.time or 0) > end and message.text not in copies:
            return session[position:]
    return [] if restamped else [message for message in session if (message.time or 0) > end]
