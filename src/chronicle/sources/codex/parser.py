"""Parses a Codex thread from its own rollouts, and from those that it was forked from.

A rollout has nearly every message twice. We take the dialogue from events, which are what the user saw. Response items
are what the model saw, mixed with injected context, so they are only a fallback for files without such events.
"""

import os
import re
from collections.abc import Container
from functools import cached_property
from pathlib import Path

from chronicle.model import Conversation, Message, Problem, Role
from chronicle.sources.codex import (
    find_root,
    find_sibling_rollouts,
    read_titles,
    rollout_id_from_name,
    thread_id_from_name,
    thread_item,
)
from chronicle.sources.codex.records import (
    EventItem,
    GitInfo,
    Payload,
    RolloutHeader,
    RolloutLine,
    block_texts,
    decode_raw,
    read_header,
    read_lines,
)
from chronicle.sources.codex.tools import RolloutTools, action_from_item, item_from_event
from chronicle.sources.kit import jsonl
from chronicle.sources.kit.builder import NO_READABLE_MESSAGE
from chronicle.sources.kit.source import ParseResults, SourceItem
from chronicle.text.dates import parse_timestamp

_CALL_TYPES = frozenset({"function_call", "custom_tool_call", "local_shell_call", "web_search_call"})
_OUTPUT_TYPES = frozenset({"function_call_output", "custom_tool_call_output", "local_shell_call_output"})
_ACTION_EVENTS = frozenset({"exec_command_end", "patch_apply_end", "mcp_tool_call_end"})
_BOOKKEEPING_TYPES = frozenset(
    {
        *("session_meta", "turn_context", "world_state", "token_usage_record", "token_count", "task_started"),
        *("task_complete", "turn_aborted", "thread_settings_applied", "additional_tools", "error", "ghost_snapshot"),
        *("agent_message", "agent_reasoning", "inter_agent_communication_metadata", "context_compacted"),
        *("Reasoning", "ContextCompaction", "CollabAgentToolCall", "SubAgentActivity", "thread_rolled_back"),
    }
)
_INJECTED = re.compile(
    r"\s*(?:# AGENTS\.md instructions|</?image\b|<(?:user_instructions|environment_context|INSTRUCTIONS|skill"
    r"|turn_aborted|subagent_notification|user_shell_command|recommended_plugins|goal_context|codex_internal_context)\b)"
)
_WORKING_FOLDER = re.compile(r"<cwd>(.+?)</cwd>|Current working directory: (.+)")
_REQUEST_HEADING = "## My request for Codex:"
# The keys in the index of titles, and in the log of prompts.
_SIDE_FILE_KEYS = ({"id", "thread_name", "updated_at"}, {"session_id", "ts", "text"})
_NO_SUMMARY = "[Compacted, with no readable summary]"
_SUMMARY_PREAMBLE = "Another language model started to solve this problem"


def detect(path: Path) -> list[SourceItem] | None:
    header = read_header(str(path))
    if header is None:
        return [] if any(set(record) in _SIDE_FILE_KEYS for record in jsonl.peek_lines(path, 1)) else None
    root = find_root(path)
    title = read_titles(root).get(header.id) if root else None
    if thread_id_from_name(path.name) != header.id:
        return [thread_item([str(path)], title)]
    return [thread_item(list(find_sibling_rollouts(path).get(header.id, {}).values()) or [str(path)], title)]


def parse(item: SourceItem) -> ParseResults:
    thread = _Thread(item)
    header = thread.header
    rollouts = thread.read_subagent_rollouts() if header.is_subagent else thread.read_rollouts()
    for path, rollout in rollouts.items():
        if path in thread.own_paths:
            yield from rollout.problems
            if rollout.has_unknown_format:
                yield Problem(path, f"it {NO_READABLE_MESSAGE}")
    if thread.missing_base:
        reason = f"its first turns are in the rollout {thread.missing_base}, which is missing"
        yield Problem(thread.own_paths[-1], reason)
    if not any(rollouts[path].messages for path in thread.own_paths) and len(thread.own_paths) == 1:
        return
    messages = [
        message
        for path, rollout in rollouts.items()
        for message in rollout.messages
        if path in thread.own_paths or not message.aside
    ]
    newest = rollouts[thread.own_paths[-1]]
    git = header.git or GitInfo()
    conversation = Conversation(
        source="codex",
        external_id=header.id,
        messages=messages,
        folder=header.cwd or newest.folder,
        remote=git.repository_url or "",
        branch=git.branch or "",
        partial=bool(thread.missing_base),
    )
    if header.is_subagent:
        conversation.external_id = thread.find_root_id()
        _mark_as_subagent(messages, header.id)
    else:
        conversation.title = item.hints[0] if item.hints else newest.title
        conversation.model = next((rollout.model for rollout in reversed(rollouts.values()) if rollout.model), "")
        conversation.scripted = header.source == "exec"
        conversation.started = conversation.ended = parse_timestamp(header.timestamp)
        conversation.rewound = newest.ends_in_rollback or not newest.messages
    for message in messages:
        if message.tool and message.tool.folder == conversation.folder:
            message.tool.folder = ""
    if messages:
        yield conversation


class _Rollout:
    """The messages of one rollout file."""

    def __init__(
        self, path: str, *, start: int = 0, end: int | None = None, copied_turns: Container[str | None] = ()
    ) -> None:
        """Skip lines before the ordinal `start` and those of `copied_turns`. Mark those from `end` on as rewound."""
        self.messages: list[Message] = []
        self.problems: list[Problem] = []
        self.turn_ids: set[str | None] = set()
        self.model = self.folder = self.title = ""
        self.ends_in_rollback = False
        self._tools = RolloutTools(self.messages)
        # Dialogue taken from response items. None once an event shows that it is not needed.
        self._fallbacks: list[Message] | None = []
        self._prompt_positions: list[int] = []
        self._unknown_count = 0
        self._turn_id: str | None = None
        kept_count: int | None = None
        is_paginated = False
        for line in read_lines(path):
            if isinstance(line, Problem):
                self.problems.append(line)
                continue
            is_paginated = line.ordinal is not None
            if kept_count is None and end is not None and (line.ordinal or 0) >= end:
                self._tools.end_turn()
                kept_count = len(self.messages)
            payload = line.payload if isinstance(line.payload, Payload) else line
            if payload.turn_id and payload.turn_id != self._turn_id:
                self._turn_id = payload.turn_id
                self.turn_ids.add(self._turn_id)
            if (line.ordinal or 0) >= start and self._turn_id not in copied_turns:
                self._add_line(line, payload)
        if is_paginated and all(message.role == "user" for message in self._fallbacks or ()):
            self._drop_fallbacks()  # They are injected context, or a prompt whose event is about to be written.
        if kept_count is not None:
            self._mark_rewound(kept_count)

    @property
    def has_unknown_format(self) -> bool:
        """Whether it has no text, but does have lines that we don't understand."""
        return self._unknown_count > 0 and not any(message.kind == "text" for message in self.messages)

    def _add_line(self, line: RolloutLine, payload: Payload) -> None:
        if line.type == "event_msg":
            self._add_event(payload, line)
        elif line.type == "turn_context":
            self.model = str(payload.model or self.model)
            self.folder = self.folder or str(payload.cwd or "")
        elif line.type == "compacted":
            summary = str(payload.message or _NO_SUMMARY)
            if summary.startswith(_SUMMARY_PREAMBLE):
                summary = summary.partition("\n")[2] or summary
            self.messages.append(Message("assistant", summary, parse_timestamp(line.timestamp), kind="summary"))
        elif line.type == "response_item" or (payload is line and line.type):
            self._add_response_item(payload, line)
        elif line.type not in _BOOKKEEPING_TYPES and not line.record_type and (line.type or not line.timestamp):
            self._unknown_count += 1

    def _add_event(self, event: Payload, line: RolloutLine) -> None:
        kind = event.type
        if kind == "item_completed" and event.item:
            self._add_item(event.item, parse_timestamp(line.timestamp))
        elif kind in ("user_message", "agent_message") and isinstance(event.message, str):
            role: Role = "user" if kind == "user_message" else "assistant"
            self._add_dialogue(role, event.message, parse_timestamp(line.timestamp))
        elif kind in _ACTION_EVENTS:
            self._add_item(item_from_event(event), parse_timestamp(line.timestamp))
        elif kind == "thread_rolled_back" and event.num_turns > 0 and self._prompt_positions:
            self._mark_rewound(self._prompt_positions[-event.num_turns :][0])
            del self._prompt_positions[-event.num_turns :]
            self.ends_in_rollback = True
        elif kind in ("task_started", "task_complete", "turn_aborted"):
            self._tools.end_turn()
        elif kind == "thread_name_updated":
            self.title = str(event.thread_name or "")
        elif kind not in _BOOKKEEPING_TYPES or kind == "agent_message":
            self._unknown_count += 1

    def _add_item(self, item: EventItem, time: float | None) -> None:
        if item.type in ("UserMessage", "AgentMessage", "Plan"):
            text = "\n".join(block_texts(item.content or item.text))
            # Migrating an old rollout numbers its items. Ignore those ids, so that the keys stay the same.
            key = "" if not item.id or item.id.startswith("item-") else item.id
            self._add_dialogue("user" if item.type == "UserMessage" else "assistant", text, time, key)
        elif action := action_from_item(item):
            self._tools.add_action(action, time)
        elif item.type not in _BOOKKEEPING_TYPES:
            self._unknown_count += 1

    def _add_dialogue(self, role: Role, text: str, time: float | None, key: str = "") -> None:
        self._drop_fallbacks()
        if role == "user":
            self._prompt_positions.append(len(self.messages))
            self.ends_in_rollback = False
            text = _typed_text(text)
        if text and not text.isspace():
            self.messages.append(Message(role, text, time, key))
        else:
            self._unknown_count += role == "assistant"

    def _add_response_item(self, item: Payload, line: RolloutLine) -> None:
        kind = item.type
        if kind in _CALL_TYPES:
            self._tools.add_call(item, parse_timestamp(line.timestamp))
        elif kind in _OUTPUT_TYPES:
            self._tools.add_output(item, parse_timestamp(line.timestamp))
        elif kind == "reasoning":
            if text := "\n\n".join(block_texts(item.summary) or block_texts(decode_raw(item.content))):
                self.messages.append(Message("assistant", text, parse_timestamp(line.timestamp), kind="thinking"))
        elif kind == "message":
            if self._fallbacks is not None and item.role in ("user", "assistant"):
                self._add_fallback(item, line, self._fallbacks)
        elif kind not in _BOOKKEEPING_TYPES:
            self._unknown_count += 1

    def _add_fallback(self, item: Payload, line: RolloutLine, fallbacks: list[Message]) -> None:
        texts = block_texts(decode_raw(item.content))
        self._unknown_count += not texts
        if item.role == "user":
            for context in (text for text in texts if text.lstrip().startswith("<environment_context>")):
                if not self.folder and (match := _WORKING_FOLDER.search(context)):
                    self.folder = match[1] or match[2]
            texts = [_typed_text(text) for text in texts]
        if text := "\n".join(filter(None, texts)):
            self.messages.append(Message(item.role, text, parse_timestamp(line.timestamp)))
            if item is not line:  # A line without a payload never has an event, even if a newer Codex resumed the file.
                fallbacks.append(self.messages[-1])

    def _drop_fallbacks(self) -> None:
        if self._fallbacks:
            unwanted = set(map(id, self._fallbacks))
            self.messages[:] = [message for message in self.messages if id(message) not in unwanted]
        self._fallbacks = None

    def _mark_rewound(self, start: int) -> None:
        for message in self.messages[start:]:
            message.aside = "branch"


class _Thread:
    """Finds a thread's rollouts: its own, which are the item's files, and those inherited from other threads."""

    def __init__(self, item: SourceItem) -> None:
        self._headers = {path: _read_header_or_guess(path) for path in (item.path, *item.related)}
        times = {path: parse_timestamp(header.timestamp) or 0 for path, header in self._headers.items()}
        self.own_paths = sorted(times, key=lambda path: (times[path], path))
        self.header = self._headers[self.own_paths[-1]]
        self.missing_base = ""  # The id of an inherited rollout that could not be found.

    def read_rollouts(self) -> dict[str, _Rollout]:
        """Return the rollouts by path, oldest first. Own ones that the newest doesn't build on count as rewound."""
        ends = self._end_ordinals()
        inherited = [path for path in reversed(ends) if path not in self.own_paths]
        return {path: _Rollout(path, end=ends.get(path, 0)) for path in (*inherited, *self.own_paths)}

    def read_subagent_rollouts(self) -> dict[str, _Rollout]:
        """Return a subagent's rollouts, without the copy of its parent's history that they may start with."""
        start = self.header.subagent_history_start_ordinal
        parent = self._find_path(self.header.forked_from_id) if start is None else None
        copied = _Rollout(parent).turn_ids if parent else set()
        return {path: _Rollout(path, start=start or 0, copied_turns=copied) for path in self.own_paths}

    def find_root_id(self) -> str:
        """Return the id of the thread that the user sees, above any subagents in between."""
        header, visited = self.header, set()
        while header.is_subagent and header.id not in visited:
            visited.add(header.id)
            if header.session_id and header.session_id != header.id:
                return header.session_id
            path = self._find_path(header.parent)
            if not path:
                return header.parent or header.id
            header = _read_header_or_guess(path)
        return header.id

    def _end_ordinals(self) -> dict[str, int | None]:
        """Follow the newest rollout back through its bases, and return the ordinal at which each was left."""
        ends: dict[str, int | None] = {self.own_paths[-1]: None}
        base, limit = self.header.history_base, None
        while base and (path := self._find_path(base.rollout)) and path not in ends:
            ends[path] = limit = min(base.end_ordinal_exclusive, limit or base.end_ordinal_exclusive)
            base = _read_header_or_guess(path).history_base
        self.missing_base = base.rollout if base and not path else ""
        return ends

    def _find_path(self, rollout_id: str | None) -> str | None:
        if not rollout_id:
            return None
        matches = (path for path in self.own_paths if rollout_id_from_name(os.path.basename(path)) == rollout_id)
        return next(matches, None) or self._sibling_paths.get(rollout_id)

    @cached_property
    def _sibling_paths(self) -> dict[str, str]:
        threads = find_sibling_rollouts(Path(self.own_paths[-1])).values()
        return {rollout: path for rollouts in threads for rollout, path in rollouts.items()}


def _mark_as_subagent(messages: list[Message], subagent_id: str) -> None:
    """Make the messages asides. They join another file's messages, so each needs a key that can't clash with those."""
    count = 0
    for message in messages:
        message.aside = "subagent"
        if not message.key:
            count += 1
            message.key = f"{subagent_id}:{count}"


def _read_header_or_guess(path: str) -> RolloutHeader:
    """If the first line is damaged, take the thread's id from the file name, so that only the details are lost."""
    return read_header(path) or RolloutHeader(thread_id_from_name(os.path.basename(path)))


def _typed_text(prompt: str) -> str:
    """Return what the user typed, without injected context or the open tabs that the editor extension puts first."""
    if _INJECTED.match(prompt):
        return ""
    return prompt.partition(_REQUEST_HEADING)[2].strip() if _REQUEST_HEADING in prompt else prompt
