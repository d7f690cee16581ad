"""The work of a session's subagents. It comes from their own files, or else from the session's progress records."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from chronicle.model import Message, Problem
from chronicle.sources.claude_code.records import DECODER
from chronicle.sources.claude_code.transcript import SessionTranscript
from chronicle.sources.kit import jsonl
from chronicle.sources.kit.builder import NO_READABLE_MESSAGE
from chronicle.sources.kit.segments import Segment
from chronicle.sources.kit.source import file_item
from chronicle.text.dates import parse_timestamp


class SubagentRuns:
    """The messages of each subagent that ran during a segment of the session's own transcript."""

    def __init__(self, main: SessionTranscript, paths: Iterable[str], segment: Segment) -> None:
        self.problems: list[Problem] = []
        self._main, self._segment = main, segment
        self._files: list[tuple[str, list[Message]]] = []  # Each subagent's id, and the messages of its file.
        segment.latest_time = max((message.time or 0 for message in main.messages), default=0)
        main_ids = set(main.seen_ids)
        for path in paths:
            if segment.is_last or _end_time(path) < segment.latest_time:
                self._read_file(path)
        runs = [*(messages for _, messages in self._files), *self._read_progress()]
        self._runs = sorted((run for run in runs if run and not is_warm_up(run)), key=_time_of)
        # Of a record's copies, the first that is read counts, and subagents are read after the whole transcript.
        segment.defined.update(f"subagent's {record}" for record in main.seen_ids - main_ids)
        segment.needed.update(f"subagent's {record}" for record in segment.repeated)
        if self._runs:
            segment.needed_time = _time_of(self._runs[0])

    def insert_into_main(self) -> list[Message]:
        """Return the session's messages, with each run before the first message that is later than its start."""
        if not self._runs:
            return self._main.messages
        pending = self._runs[::-1]
        merged: list[Message] = []
        for message in self._main.messages:
            while pending and _time_of(pending[-1]) < (message.time or 0) and (merged or not self._segment.is_first):
                merged += pending.pop()
            merged.append(message)
        return merged + [message for run in reversed(pending) for message in run]

    def _read_file(self, path: str) -> None:
        agent = Path(path).stem.removeprefix("agent-")
        self._segment.share(f"agent {agent}")
        self._segment.files[path] = file_item(path).etag
        try:
            transcript = self._main.read_subagent(jsonl.read_records(path, DECODER))
        except OSError as error:
            self._segment.files[path] = "unreadable"  # Unlike its etag, so that it is tried again.
            self.problems.append(Problem(path, f"can't be read ({error.strerror})"))
            return
        self.problems += transcript.problems
        if transcript.has_unknown_format:
            self.problems.append(Problem(path, f"it {NO_READABLE_MESSAGE}"))
        self._files.append((agent, transcript.messages))

    def _read_progress(self) -> list[list[Message]]:
        """Return the work that only progress records have, because the subagent's file is missing or short."""
        runs = []
        keys: set[str] = set()
        for agent, records in self._main.progress.records_by_agent():
            self._segment.share(f"agent {agent}")
            keys = keys or {each.key for _, run in (("", self._main.messages), *self._files) for each in run}
            replies = {each.text for owner, run in self._files if owner == agent for each in run}
            copy = self._main.read_subagent(records).messages
            # A subagent's task is left out, since the call that started it has that.
            work = (each for each in copy if each.role != "user")
            runs.append([each for each in work if (each.key not in keys if each.tool else each.text not in replies)])
        return runs


def is_warm_up(messages: list[Message]) -> bool:
    """Whether it is one of the subagents that version 2.0 started without a task, only to fill a cache."""
    first = messages[0]
    return first.aside == "subagent" and first.text == "Warmup" and not any(message.is_dialogue for message in messages)


def _time_of(run: list[Message]) -> float:
    return run[0].time or 0


@lru_cache(maxsize=10_000)  # A stale time can only make a segment longer.
def _end_time(path: str) -> float:
    """Return a file's latest time. Its first is no guide to its segment, since it may open with copied records."""
    try:
        records = (record for record in jsonl.read_records(path, DECODER) if not isinstance(record, Problem))
        return max((parse_timestamp(record.timestamp) or 0 for record in records), default=0)
    except OSError:
        return 0
