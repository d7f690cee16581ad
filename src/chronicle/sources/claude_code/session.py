"""A session: its transcript, with each subagent's work set in where it began."""

import os
import re
from pathlib import Path

from chronicle.model import Conversation, Message, Problem
from chronicle.sources.claude_code.records import Record
from chronicle.sources.claude_code.transcript import Transcript
from chronicle.sources.kit.source import ParseResults, SourceItem

_SESSION_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_DRIFTED = "it has records but no message that Chronicle can read; Claude Code's format may have changed"


def read_session(unit: SourceItem) -> ParseResults:
    project = _project_folder(unit.path)
    seen: set[str] = set()
    main = Transcript(unit.path, project, seen)
    yield from main.problems
    if main.has_drifted:
        yield Problem(unit.path, _DRIFTED)
    runs: list[list[Message]] = []
    for path in unit.related:
        try:
            subagent = Transcript(path, project, seen, parent=main)
        except OSError as error:
            yield Problem(path, f"can't be read ({error.strerror})")
            continue
        yield from subagent.problems
        if subagent.has_drifted:
            yield Problem(path, _DRIFTED)
        runs.append(subagent.messages)
    messages = _with_subagents(main.messages, [run for run in runs if run and not _is_warm_up(run)])
    if not main.first or not main.last or len(messages) == len(main.built_in_commands) or _is_warm_up(messages):
        return
    yield Conversation(
        source="claude-code",
        external_id=_session_id(unit.path, main.last),
        messages=messages,
        title=_title(main, seen),
        folder=main.folder,
        branch=_branch(main.last) or _branch(main.first),
        model=main.model,
        scripted=(main.first.entrypoint or "").startswith("sdk"),
    )


def _project_folder(path: str) -> str:
    """The folder that holds the sessions, also for a subagent's file."""
    within = next((folder for folder in Path(path).parents if folder.name == "subagents"), None)
    return str(within.parent.parent) if within else os.path.dirname(path)


def _session_id(path: str, last: Record) -> str:
    """A resumed session of 2025 starts with its forerunner's records, so the file's name counts first."""
    stem = Path(path).stem
    return stem if _SESSION_ID.fullmatch(stem) else last.session_id or stem


def _branch(record: Record) -> str:
    """`HEAD` is written where there is no branch, or no repository."""
    return "" if record.git_branch == "HEAD" else record.git_branch or ""


def _is_warm_up(messages: list[Message]) -> bool:
    """Version 2.0 started subagents with no task, only to fill a cache."""
    return messages[0].aside == "subagent" and messages[0].text == "Warmup" and not any(m.is_dialogue for m in messages)


def _with_subagents(messages: list[Message], runs: list[list[Message]]) -> list[Message]:
    if not runs:
        return messages
    waiting = sorted(runs, key=lambda run: run[0].time or 0, reverse=True)
    merged: list[Message] = []
    for message in messages:
        while merged and waiting and (waiting[-1][0].time or 0) < (message.time or 0):
            merged += waiting.pop()
        merged.append(message)
    return merged + [message for run in reversed(waiting) for message in run]


def _title(main: Transcript, seen: set[str]) -> str:
    newest_first = main.titles[::-1]
    titles = (
        *(record.custom_title for record in newest_first),
        *(record.ai_title for record in newest_first),
        *(record.summary for record in newest_first if record.leaf_uuid in seen),  # Others describe other sessions.
    )
    return next((title for title in titles if title and isinstance(title, str)), "") or _first_real_prompt(main)


def _first_real_prompt(main: Transcript) -> str:
    """Empty where the first prompt will do, which `/model` or `/clear` won't."""
    prompts = [message for message in main.messages if message.role == "user" and message.is_dialogue]
    real = next((prompt for prompt in prompts if prompt not in main.built_in_commands), None)
    return " ".join(real.text.split())[:80] if real and real is not prompts[0] else ""
