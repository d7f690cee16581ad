"""Parses a Claude Code session: its transcript, with each subagent's messages inserted where it started."""

import os
from pathlib import Path

from chronicle.model import Conversation, Message, Problem
from chronicle.sources.claude_code import find_subagent_transcripts
from chronicle.sources.claude_code.records import BOOKKEEPING_TYPES, MESSAGE_TYPES, TranscriptRecord
from chronicle.sources.claude_code.transcript import SessionTranscript
from chronicle.sources.kit import jsonl
from chronicle.sources.kit.builder import NO_READABLE_MESSAGE
from chronicle.sources.kit.fields import UUID, dig, get_str
from chronicle.sources.kit.source import ParseResults, SourceItem, file_item

_MAX_PEEKED_LINES = 200
_MAX_TITLE_CHARS = 80


def detect(path: Path) -> list[SourceItem] | None:
    if _is_transcript(path):
        return [file_item(path, find_subagent_transcripts(os.path.splitext(path)[0]))]
    return [] if _is_side_file(path) else None


def parse(item: SourceItem) -> ParseResults:
    project = _project_folder(item.path)
    seen_ids: set[str] = set()
    main = SessionTranscript(item.path, project, seen_ids)
    yield from main.problems
    if main.has_unknown_format:
        yield Problem(item.path, f"it {NO_READABLE_MESSAGE}")
    subagent_runs: list[list[Message]] = []
    for path in item.related:
        try:
            subagent = SessionTranscript(path, project, seen_ids, parent=main)
        except OSError as error:
            yield Problem(path, f"can't be read ({error.strerror})")
            continue
        yield from subagent.problems
        if subagent.has_unknown_format:
            yield Problem(path, f"it {NO_READABLE_MESSAGE}")
        subagent_runs.append(subagent.messages)
    messages = _insert_subagents(main.messages, [run for run in subagent_runs if run and not _is_warm_up(run)])
    if (
        not main.first_record
        or not main.last_record
        or len(messages) == len(main.built_in_commands)
        or _is_warm_up(messages)
    ):
        return
    yield Conversation(
        source="claude-code",
        external_id=_session_id(item.path, main.last_record),
        messages=messages,
        title=_title(main, seen_ids),
        folder=main.folder,
        branch=_branch(main.last_record) or _branch(main.first_record),
        model=main.model,
        scripted=(main.first_record.entrypoint or "").startswith("sdk"),
    )


def _is_transcript(path: Path) -> bool:
    # Qwen Code's records have the same outer fields, but its messages have `parts` instead of `content`.
    return any(
        get_str(record, "type") in MESSAGE_TYPES
        and record.keys() >= {"uuid", "sessionId"}
        and dig(record, "message", "content") is not None
        for record in jsonl.peek_lines(path, _MAX_PEEKED_LINES)
    )


def _is_side_file(path: Path) -> bool:
    """Whether it is one of the files that Claude Code keeps among its transcripts, but that have no conversation."""
    if path.parent.name == "tool-results" or (path.name.startswith("agent-") and path.name.endswith(".meta.json")):
        return True
    records = jsonl.peek_lines(path, 3)
    return bool(records) and all(
        {"display", "pastedContents"} <= record.keys()
        or (
            get_str(record, "type") in BOOKKEEPING_TYPES - {"system"}
            and record.keys() & {"sessionId", "leafUuid", "snapshot"}
        )
        for record in records
    )


def _project_folder(path: str) -> str:
    """Return the folder that contains the session, given its own transcript or a subagent's."""
    subagents = next((folder for folder in Path(path).parents if folder.name == "subagents"), None)
    return str(subagents.parent.parent) if subagents else os.path.dirname(path)


def _session_id(path: str, last: TranscriptRecord) -> str:
    """Prefer the file's name: in 2025, a resumed session started with the records of the one before it."""
    stem = Path(path).stem
    return stem if UUID.fullmatch(stem) else last.session_id or stem


def _branch(record: TranscriptRecord) -> str:
    """Claude Code writes `HEAD` when there is no branch, or no repository."""
    return "" if record.git_branch == "HEAD" else record.git_branch or ""


def _is_warm_up(messages: list[Message]) -> bool:
    """Whether it is one of the subagents that version 2.0 started without a task, only to fill a cache."""
    first = messages[0]
    return first.aside == "subagent" and first.text == "Warmup" and not any(message.is_dialogue for message in messages)


def _insert_subagents(messages: list[Message], runs: list[list[Message]]) -> list[Message]:
    if not runs:
        return messages
    pending = sorted(runs, key=lambda run: run[0].time or 0, reverse=True)
    merged: list[Message] = []
    for message in messages:
        while merged and pending and (pending[-1][0].time or 0) < (message.time or 0):
            merged += pending.pop()
        merged.append(message)
    return merged + [message for run in reversed(pending) for message in run]


def _title(main: SessionTranscript, seen_ids: set[str]) -> str:
    newest_first = main.title_records[::-1]
    titles = (
        *(record.custom_title for record in newest_first),
        *(record.ai_title for record in newest_first),
        # A transcript may also have the summaries of other sessions.
        *(record.summary for record in newest_first if record.leaf_uuid in seen_ids),
    )
    return next((title for title in titles if title and isinstance(title, str)), "") or _first_real_prompt(main)


def _first_real_prompt(main: SessionTranscript) -> str:
    """Return a title if the session starts with a command such as `/model`. Otherwise the archive derives one."""
    prompts = [message for message in main.messages if message.role == "user" and message.is_dialogue]
    real = next((prompt for prompt in prompts if prompt not in main.built_in_commands), None)
    return " ".join(real.text.split())[:_MAX_TITLE_CHARS] if real and real is not prompts[0] else ""
