"""Parses a Claude Code session: its transcript, with each subagent's messages inserted where it started."""

import os
import re
from pathlib import Path

from chronicle.model import EXTRACT_SEPARATOR, Conversation, Message, Problem
from chronicle.paths import canonical
from chronicle.sources.claude_code import find_subagent_transcripts
from chronicle.sources.claude_code.outcomes import correct_outcomes
from chronicle.sources.claude_code.records import BOOKKEEPING_TYPES, DECODER, MESSAGE_TYPES, TranscriptRecord
from chronicle.sources.claude_code.transcript import SessionTranscript
from chronicle.sources.claude_code.user_words import demote_if_not_typed, with_shell_escapes, with_user_words
from chronicle.sources.kit import jsonl
from chronicle.sources.kit.builder import NO_READABLE_MESSAGE
from chronicle.sources.kit.dialogue import rewrite
from chronicle.sources.kit.fields import UUID, dig, get_str
from chronicle.sources.kit.revision import is_prompt
from chronicle.sources.kit.source import ParseResults, SourceItem, file_item

_MAX_PEEKED_LINES = 200
_OLD_TITLE_CHARS = 80  # The first release stored this much of a prompt as the title, if a command came before it.
_CITATION = re.compile(r'(?P<code>```.*?```|`[^`\n]+`)|<cite index="[^"]*">(?P<claim>.+?)</cite>', re.DOTALL)
# An accepted plan starts a new session, whose first prompt ends by naming the transcript that it was made in.
_PLANNING_SESSION = re.compile(rf"before exiting plan mode [^\n]*[/\\]({UUID.pattern})\.jsonl")
# The claude-mem plugin runs a session of its own beside each of the user's.
_OBSERVER_FOLDER = "/.claude-mem/observer-sessions"
_OBSERVER_PROMPT = re.compile(r"^<observed_from_primary_session>\s*<\w", re.MULTILINE)


def detect(path: Path) -> list[SourceItem] | None:
    if _is_transcript(path):
        return [file_item(path, find_subagent_transcripts(os.path.splitext(path)[0]))]
    return [] if _is_side_file(path) else None


def parse(item: SourceItem) -> ParseResults:
    project = _project_folder(item.path)
    main = SessionTranscript(jsonl.read_records(item.path, DECODER), project)
    yield from main.problems
    if main.has_unknown_format:
        yield Problem(item.path, f"it {NO_READABLE_MESSAGE}")
    subagent_runs: list[list[Message]] = []
    for path in item.related:
        try:
            subagent = SessionTranscript(jsonl.read_records(path, DECODER), project, main)
        except OSError as error:
            yield Problem(path, f"can't be read ({error.strerror})")
            continue
        yield from subagent.problems
        if subagent.has_unknown_format:
            yield Problem(path, f"it {NO_READABLE_MESSAGE}")
        subagent_runs.append(subagent.messages)
    subagent_runs += _runs_from_progress(main, project, subagent_runs)
    messages = _insert_subagents(main.messages, [run for run in subagent_runs if run and not _is_warm_up(run)])
    if (
        not main.first_record
        or not main.last_record
        or len(messages) == len(main.built_in_commands)
        or _is_warm_up(messages)
    ):
        return
    for message in messages:
        if message.tool and message.tool.folder == main.folder:
            message.tool.folder = ""
    session_id = _session_id(item.path, main.last_record)
    conversation = Conversation(
        source="claude-code",
        external_id=session_id,
        messages=messages,
        title=_title(main),
        folder=main.folder,
        branch=_branch(main.last_record) or _branch(main.first_record),
        model=main.model,
        scripted=(main.first_record.entrypoint or "").startswith("sdk"),
        continues=_copied_from(main.session_ids, session_id),
    )
    _interpret(conversation)
    yield conversation


def upgrade(conversation: Conversation) -> None:
    prompts = list(filter(is_prompt, conversation.messages))
    if any(" ".join(prompt.text.split())[:_OLD_TITLE_CHARS] == conversation.title for prompt in prompts):
        conversation.title = ""  # It is not the app's own.
    for prompt in prompts:
        if EXTRACT_SEPARATOR not in prompt.key:
            demote_if_not_typed(prompt)
    conversation.messages = with_shell_escapes(conversation.messages)
    _interpret(conversation)


def _interpret(conversation: Conversation) -> None:
    """Apply the rules that need only the messages."""
    conversation.messages = with_user_words(correct_outcomes(conversation.messages))
    for message in conversation.messages:
        if message.kind == "text" and message.role == "assistant" and "cite index=" in message.text:
            rewrite(message, _CITATION.sub(lambda match: match["code"] or match["claim"], message.text))
    prompts = (each.text for each in conversation.messages if each.role == "user" and each.is_dialogue)
    opening = next((prompt for prompt in prompts if not prompt.startswith("/")), "")
    if not conversation.continues and (planned_in := _PLANNING_SESSION.search(opening)):
        conversation.continues = planned_in[1]
    if canonical(conversation.folder).endswith(_OBSERVER_FOLDER) or _OBSERVER_PROMPT.search(opening):
        conversation.scripted = True


def _runs_from_progress(main: SessionTranscript, project: str, runs: list[list[Message]]) -> list[list[Message]]:
    """Return the subagents' work that only progress records have, because the subagent's file is missing or short."""
    copies = [SessionTranscript(records, project, main).messages for records in main.progress.records_by_agent()]
    if not copies:
        return []
    known = {identity for run in (main.messages, *runs) for each in run for identity in (each.key, each.text)}
    # A subagent's task is left out, since the call that started it has that.
    return [
        [each for each in copy if each.role != "user" and (each.key if each.tool else each.text) not in known]
        for copy in copies
    ]


def _copied_from(session_ids: list[str], own_id: str) -> str:
    """Return the session that a fork, or a session resumed in 2025, took its first records from."""
    earlier = [each for each in session_ids if each != own_id]
    return earlier[-1] if earlier else ""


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


def _title(main: SessionTranscript) -> str:
    newest_first = main.title_records[::-1]
    titles = (
        *(record.custom_title for record in newest_first),
        *(record.ai_title for record in newest_first),
        # A transcript may also have the summaries of other sessions.
        *(record.summary for record in newest_first if record.leaf_uuid in main.seen_ids),
    )
    return next((title for title in titles if title and isinstance(title, str)), "")
