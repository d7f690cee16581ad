"""A thread, put together from its own rollouts and those that it was forked from."""

import os
from functools import cached_property
from pathlib import Path

from chronicle.model import Conversation, Message, Problem
from chronicle.sources.codex.records import Git, Header, header_of
from chronicle.sources.codex.rollout import Rollout
from chronicle.sources.codex.store import rollout_in_name, rollouts_beside, thread_in_name
from chronicle.sources.kit.source import ParseResults, SourceItem
from chronicle.text.dates import parse_timestamp

_DRIFTED = "it has records but no message that Chronicle can read; Codex's format may have changed"


def read_thread(unit: SourceItem) -> ParseResults:
    thread = _Thread(unit)
    header = thread.header
    rollouts = thread.subagent_rollouts() if header.is_subagent else thread.rollouts()
    for path, rollout in rollouts.items():
        if path in thread.own:
            yield from rollout.problems
            if rollout.has_drifted:
                yield Problem(path, _DRIFTED)
    if thread.missing_base:
        yield Problem(thread.own[-1], f"its first turns are in the rollout {thread.missing_base}, which is missing")
    if not any(rollouts[path].messages for path in thread.own) and len(thread.own) == 1:
        return
    messages = [
        message
        for path, rollout in rollouts.items()
        for message in rollout.messages
        if path in thread.own or not message.aside
    ]
    newest = rollouts[thread.own[-1]]
    git = header.git or Git()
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
        conversation.external_id = thread.root()
        _set_aside(messages, header.id)
    else:
        conversation.title = unit.hints[0] if unit.hints else newest.title
        conversation.model = next((each.model for each in reversed(rollouts.values()) if each.model), "")
        conversation.scripted = header.source == "exec"
        conversation.started = conversation.ended = parse_timestamp(header.timestamp)
        conversation.rewound = newest.ends_in_rollback or not newest.messages
    for message in messages:
        if message.tool and message.tool.folder == conversation.folder:
            message.tool.folder = ""
    if messages:
        yield conversation


def _set_aside(messages: list[Message], subagent: str) -> None:
    """They join the messages of another file, so a key can't be left to be derived from the text."""
    spoken = 0
    for message in messages:
        message.aside = "subagent"
        if not message.key:
            spoken += 1
            message.key = f"{subagent}:{spoken}"


class _Thread:
    def __init__(self, unit: SourceItem) -> None:
        self._headers = {path: _header(path) for path in (unit.path, *unit.related)}
        self.own = sorted(self._headers, key=lambda path: (parse_timestamp(self._headers[path].timestamp) or 0, path))
        self.header = self._headers[self.own[-1]]
        self.missing_base = ""

    def rollouts(self) -> dict[str, Rollout]:
        """Oldest first. An own rollout that the newest does not build on was taken back whole."""
        ends = self._kept_ends()
        inherited = [path for path in reversed(ends) if path not in self.own]
        return {path: Rollout(path, end=ends.get(path, 0)) for path in (*inherited, *self.own)}

    def subagent_rollouts(self) -> dict[str, Rollout]:
        """Without the copy of its parent's history that a subagent may begin with."""
        start = self.header.subagent_history_start_ordinal
        parent = self._path_of(self.header.forked_from_id) if start is None else None
        copied = Rollout(parent).turns if parent else set()
        return {path: Rollout(path, start=start or 0, copied_turns=copied) for path in self.own}

    def root(self) -> str:
        """The thread that the person sees, above any subagents between."""
        header, visited = self.header, set()
        while header.is_subagent and header.id not in visited:
            visited.add(header.id)
            if header.session_id and header.session_id != header.id:
                return header.session_id
            path = self._path_of(header.parent)
            if not path:
                return header.parent or header.id
            header = _header(path)
        return header.id

    def _kept_ends(self) -> dict[str, int | None]:
        """From the newest rollout back through its bases: the ordinal at which each stops counting."""
        ends: dict[str, int | None] = {self.own[-1]: None}
        base, limit = self.header.history_base, None
        while base and (path := self._path_of(base.rollout)) and path not in ends:
            ends[path] = limit = min(base.end_ordinal_exclusive, limit or base.end_ordinal_exclusive)
            base = _header(path).history_base
        self.missing_base = base.rollout if base and not path else ""
        return ends

    def _path_of(self, rollout: str | None) -> str | None:
        if not rollout:
            return None
        own = (path for path in self.own if rollout_in_name(os.path.basename(path)) == rollout)
        return next(own, None) or self._neighbours.get(rollout)

    @cached_property
    def _neighbours(self) -> dict[str, str]:
        threads = rollouts_beside(Path(self.own[-1])).values()
        return {rollout: path for rollouts in threads for rollout, path in rollouts.items()}


def _header(path: str) -> Header:
    """A damaged first line costs the details, not the thread."""
    return header_of(path) or Header(thread_in_name(os.path.basename(path)))
