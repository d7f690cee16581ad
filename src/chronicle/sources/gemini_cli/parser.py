"""Parses a Gemini CLI session: one JSON document in older versions, and a log of changes in newer ones.

Early Qwen Code wrote the same files. Its later versions still store messages as parts of the Gemini API, so they share
the public helpers here.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import dropwhile, pairwise
from pathlib import Path

from chronicle.model import Conversation, Message, Outcome
from chronicle.sources.kit.builder import as_subagent, finish
from chronicle.sources.kit.fields import UUID, Record, dig, get_dicts, get_str, last_str
from chronicle.sources.kit.jsonl import load_objects, peek_objects, read_head, read_side_file
from chronicle.sources.kit.source import ParseResults, SourceItem, file_item
from chronicle.sources.kit.tools import ToolCalls
from chronicle.text.dates import parse_timestamp

_REPLY_TYPES = ("gemini", "qwen")
_NOTICE_TYPES = ("info", "warning", "error")
_LISTED_FOLDER = re.compile(r"(?:^\s*- |working in the directory: )((?:/|[A-Za-z]:\\).*)", re.MULTILINE)
_CANNED_REPLY = "Got it. Thanks for the additional context!"
_ATTACHED_FILES = "--- Content from referenced files ---"
_INJECTED = re.compile(
    r"^\s*<(session_context|hook_context|system-reminder|qwen:user-prompt-submit-context)>.*?(?:</\1>|\Z)",
    re.DOTALL | re.MULTILINE,
)
_AUTOMATIC_PROMPTS = (
    "System: Please continue.",
    "This is the Gemini CLI. We are setting up the context",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
)
_SHELL_HEADER = re.compile(r"\A(?:Command: .*?\nDirectory: [^\n]*\n)?(?:Output|Stdout): ", re.DOTALL)
# The lines that may follow a command's output, from the last upwards.
_SHELL_FOOTER_LABELS = ("Process Group PGID", "Background PIDs", "Signal", "Exit Code", "Error", "Stderr")


def detect(path: Path, source: str = "gemini-cli") -> list[SourceItem] | None:
    records = peek_objects(path, '"projectHash"', '"lastUpdated"', '"messageId"')
    if any(record.keys() >= {"sessionId", "projectHash"} or dig(record, "$set", "lastUpdated") for record in records):
        turns = [*records, *get_dicts(records[0], "messages")]
        is_qwen = ".qwen" in path.parts or any(turn.get("type") == "qwen" for turn in turns)
        return [file_item(path)] if is_qwen == (source == "qwen-code") else None
    is_prompt_log = records and records[0].keys() == {"sessionId", "messageId", "type", "message", "timestamp"}
    return [] if is_prompt_log else None


def parse(item: SourceItem, source: str = "gemini-cli") -> ParseResults:
    records, problems = load_objects(item.path)
    log, path = _SessionLog(records), Path(item.path)
    messages = list(_log_messages(log))
    session_id = get_str(log.header, "sessionId") or path.stem
    is_nested = path.parent.parent.name == "chats"
    if is_nested or log.header.get("kind") == "subagent":
        parent = path.parent.name if is_nested or UUID.fullmatch(path.parent.name) else session_id
        conversation = Conversation(source=source, external_id=parent, messages=as_subagent(messages, path.stem))
    else:
        conversation = Conversation(
            source=source,
            external_id=session_id,
            messages=messages,
            title=get_str(log.header, "summary"),
            model=last_str(list(log.turns.values()), "model"),
            started=parse_timestamp(log.header.get("startTime")),
            ended=parse_timestamp(log.header.get("lastUpdated")),
        )
    conversation.folder = _find_project_folder(
        path.parent.parent.parent if is_nested else path.parent.parent, log, messages
    )
    return finish(item.path, conversation, problems, expect_messages=not _is_unused(records, log))


def as_parts(content: object) -> list[Record]:
    """Normalise content, which is a string, a part, or a list of either, to a list of parts."""
    elements = content if isinstance(content, list) else [content]
    return get_dicts([{"text": element} if isinstance(element, str) else element for element in elements])


def visible_text(parts: list[Record]) -> str:
    return "".join(get_str(part, "text") for part in parts if not part.get("thought")).strip()


def thought_text(parts: list[Record]) -> str:
    return "".join(get_str(part, "text") for part in parts if part.get("thought")).strip()


def typed_text(parts: list[Record]) -> str:
    """Return a prompt without the files and context that the app added to it."""
    if any("functionResponse" in part for part in parts):
        return ""
    texts = (_INJECTED.sub("", get_str(part, "text")) for part in parts)
    text = "".join(texts).partition(_ATTACHED_FILES)[0].strip()
    return "" if text.startswith(_AUTOMATIC_PROMPTS) else text


class FunctionCalls:
    """Builds a conversation's tool messages. The apps repeat results, so this yields each only once."""

    def __init__(self) -> None:
        self._tool_calls = ToolCalls()
        self._answered_ids: set[str] = set()

    def call(self, call: Record) -> Message:
        call_id = get_str(call, "id")
        self._answered_ids.discard(call_id)
        return self._tool_calls.call(get_str(call, "name"), call.get("args"), call_id)

    def results(self, parts: list[Record], status: str = "") -> Iterator[Message]:
        for response in get_dicts([part.get("functionResponse") for part in parts]):
            if (call_id := get_str(response, "id")) not in self._answered_ids:
                yield self.result(call_id, response.get("response"), status)

    def result(self, call_id: str, response: object, status: str) -> Message:
        self._answered_ids.add(call_id)
        message = self._tool_calls.result(_response_text(response), call_id)
        assert message.tool
        outcome: Outcome = "ok"
        if message.tool.command:
            message.text, outcome = _unwrap_shell_output(message.text)
        message.tool.outcome = "failed" if status in ("error", "cancelled") or dig(response, "error") else outcome
        return message


class _SessionLog:
    """The turns of a session, from a log that also tracks what the model can still see.

    When the model's context is compressed or rebuilt, the app logs copies of turns under new ids, and then removes the
    originals. An archive needs the opposite, so we keep the originals and drop the copies.
    """

    def __init__(self, records: list[Record]) -> None:
        self.header: Record = {}
        self.turns: dict[str, Record] = {}
        self.summary_ids: set[str] = set()
        self.rewound_ids: set[str] = set()
        self._ids_by_content: dict[tuple[str, str], str] = {}
        self._original_ids: dict[str, str] = {}  # By the id of the copy.
        self._in_copies = False  # True from a summary until the end of the copies that follow it.
        run: list[Record] = []
        for record in records:
            if "type" in record and "messages" not in record:
                run.append(record)
            else:
                self._add_turns(run, is_rebuild=bool(dig(record, "$patch", "removeIds")))
                run = []
                self._apply(record)
        self._add_turns(run)

    def _apply(self, record: Record) -> None:
        if target := get_str(record, "$rewindTo"):
            target = self._original_ids.get(target, target)
            self.rewound_ids.update(dropwhile(lambda turn_id: turn_id != target, self.turns))
        elif isinstance(changes := record.get("$set"), dict):
            self.header |= changes
            snapshot = [turn for turn in get_dicts(changes, "messages") if get_str(turn, "id") not in self.turns]
            self._add_turns(snapshot, is_rebuild=bool(self.turns), is_snapshot=True)
        elif "$patch" not in record:
            self.header |= record
            self._add_turns(get_dicts(record, "messages"))

    def _add_turns(self, turns: list[Record], *, is_rebuild: bool = False, is_snapshot: bool = False) -> None:
        """Add turns that were written together. `is_rebuild` means that they replace earlier ones in the context."""
        for turn, following in pairwise([*turns, {}]):
            turn_id, content = get_str(turn, "id") or f"turn-{len(self.turns)}", _turn_content(turn)
            original = "" if content[1] == _CANNED_REPLY else self._ids_by_content.get(content)
            if turn_id in self.turns:
                self.turns[turn_id] = turn
            elif _is_summary(turn, following):
                self._in_copies = True
                self.summary_ids.add(turn_id)
                self.turns[turn_id] = turn
            elif (self._in_copies and is_rebuild) or (
                original is not None and (self._in_copies or (is_rebuild and not is_snapshot))
            ):
                self._original_ids[turn_id] = original or ""
            elif turn_id not in self._original_ids:
                self._in_copies = False
                self.turns[turn_id], self._ids_by_content[content] = turn, turn_id
        self._in_copies &= not is_rebuild


def _turn_content(turn: Record) -> tuple[str, str]:
    """Return a turn's type and text, by which its copies are recognised."""
    return get_str(turn, "type"), visible_text(as_parts(turn.get("content")))


def _is_summary(turn: Record, following: Record) -> bool:
    kind, text = _turn_content(turn)
    return kind == "user" and (text.startswith("<state_snapshot>") or _turn_content(following)[1] == _CANNED_REPLY)


def _is_unused(records: list[Record], log: _SessionLog) -> bool:
    """Whether the app was started but nothing was asked, so that a lack of messages is no problem."""
    all_known = all(
        record.keys() & {"type", "$set", "$patch", "$rewindTo"} or _is_bare_header(record) for record in records
    )
    # If a prompt has text but gave no message, the app wrote it.
    return all_known and all(
        turn.get("type") in _NOTICE_TYPES
        or (turn.get("type") == "user" and visible_text(as_parts(turn.get("content"))))
        for turn in log.turns.values()
    )


def _is_bare_header(record: Record) -> bool:
    lists = (value for key, value in record.items() if key != "messages" and get_dicts(value))
    return "projectHash" in record and not any(lists)


def _log_messages(log: _SessionLog) -> Iterator[Message]:
    calls = FunctionCalls()
    for turn_id, turn in log.turns.items():
        if turn_id in log.summary_ids:
            summary = visible_text(as_parts(turn.get("content")))
            yield Message("assistant", summary, parse_timestamp(turn.get("timestamp")), turn_id, "summary")
            continue
        for message in _turn_messages(turn, calls):
            message.time = message.time or parse_timestamp(turn.get("timestamp"))
            message.key = message.key or f"{message.kind}:{turn_id}"
            message.aside = "branch" if turn_id in log.rewound_ids else None
            yield message


def _turn_messages(turn: Record, calls: FunctionCalls) -> Iterator[Message]:
    kind, parts = get_str(turn, "type").lower(), as_parts(turn.get("content"))
    if kind == "user":
        yield from calls.results(parts)
        yield Message("user", typed_text(as_parts(turn.get("displayContent"))) or typed_text(parts))
    elif kind in _REPLY_TYPES:
        thoughts = [
            f"{get_str(thought, 'subject')}\n{get_str(thought, 'description')}"
            for thought in get_dicts(turn, "thoughts")
        ]
        yield Message("assistant", "\n\n".join(thoughts).strip() or thought_text(parts), kind="thinking")
        yield Message("assistant", visible_text(parts))
        for call in get_dicts(turn, "toolCalls") or get_dicts([part.get("functionCall") for part in parts]):
            yield calls.call(call)
            if response := _find_response(call):
                result = calls.result(get_str(call, "id"), response, get_str(call, "status"))
                result.time = parse_timestamp(call.get("timestamp"))
                yield result


def _find_response(call: Record) -> object:
    """Return the response to a call. Its `result` may contain the responses to every call of the turn."""
    parts = as_parts(call.get("result"))
    responses = get_dicts([part.get("functionResponse") for part in parts])
    own = [response for response in responses if response.get("id") == call.get("id")] or responses
    # Some tools respond with only an acknowledgement, and their output follows in separate parts.
    return visible_text(parts) or (own[0].get("response") if own else get_str(call, "resultDisplay"))


def _find_project_folder(project: Path, log: _SessionLog, messages: list[Message]) -> str:
    """Find the project's path, of which the session has only a hash.

    A marker file or the app's list of projects may name it. Otherwise, hash every path that we know and compare.
    """
    with suppress(OSError):
        if marked := read_head(project / ".project_root").strip():
            return marked
    registry = dig(read_side_file(project.parent.parent / "projects.json"), "projects")
    names: Record = registry if isinstance(registry, dict) else {}
    named = (folder for folder, name in names.items() if name == project.name)
    project_hash = get_str(log.header, "projectHash") or project.name
    hashed = (
        folder
        for folder in (*names, *_mentioned_folders(log, messages))
        if hashlib.sha256(folder.encode()).hexdigest() == project_hash
    )
    return next(named, "") or next(hashed, "")


def _mentioned_folders(log: _SessionLog, messages: list[Message]) -> set[str]:
    context = visible_text(as_parts(next(iter(log.turns.values()), {}).get("content")))
    tools = [message.tool for message in messages if message.tool]
    paths = {path for tool in tools for path in (*tool.reads, *tool.writes, tool.folder)}
    ancestors = {path[: separator.start()] for path in paths for separator in re.finditer(r"[/\\]|\Z", path[:1000])}
    return ancestors | {folder.strip() for folder in _LISTED_FOLDER.findall(context)}


def _response_text(response: object) -> str:
    text = get_str(response) or get_str(response, "output") or get_str(response, "error")
    text = text or visible_text(as_parts(dig(response, "content")))
    if not text and isinstance(response, dict) and response.keys() - {"output"}:
        return json.dumps(response, ensure_ascii=False)
    return text.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")


def _unwrap_shell_output(text: str) -> tuple[str, Outcome]:
    """Return a command's output and outcome. The app's template is removed: its `Error: (none)` looks like an error.

    The call's status is `success` even when the command fails, and newer versions leave out an exit code of 0.
    """
    output, footer = text, {}
    for label in _SHELL_FOOTER_LABELS:
        rest, _, last = output.rpartition("\n")
        if last.startswith(f"{label}: "):
            output, footer[label] = rest, last.removeprefix(f"{label}: ").strip()
    if not footer.keys() & {"Process Group PGID", "Exit Code"}:
        return text, "failed" if text.startswith("Command was") and "cancelled" in text[:50] else "unknown"
    stated = {label: value for label, value in footer.items() if value not in ("(none)", "(empty)", "0")}
    failed = stated.keys() & {"Exit Code", "Signal"}
    kept = [f"{label}: {stated[label]}" for label in reversed(_SHELL_FOOTER_LABELS[2:]) if label in stated]
    outcome: Outcome = "failed" if failed else "unknown" if footer.get("Exit Code") == "(none)" else "ok"
    return "\n".join([_SHELL_HEADER.sub("", output), *kept]), outcome
