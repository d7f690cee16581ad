"""Claude Code: one JSON Lines transcript per session, with its subagents' transcripts in a folder beside it.

Every sync runs this module, so it only finds; the reader is imported when there is something to read.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from chronicle.model import Problem
from chronicle.sources.kit.discovery import stores
from chronicle.sources.kit.source import ParseResults, Source, SourceItem, file_item, folder_from_env

_SUFFIX = ".jsonl"


def _folders() -> list[Path]:
    return [folder_from_env("CLAUDE_CONFIG_DIR", Path.home() / ".claude")]


def _find(roots: Sequence[Path]) -> Iterator[SourceItem | Problem]:
    for projects in stores(roots, ".claude/projects"):
        if Path(projects) in _folders():  # No session yet, and the rest of that folder is not ours to read.
            continue
        for project in _entries(projects):
            if isinstance(project, Problem):
                yield project
            elif project.is_dir():
                yield from _sessions_in(project.path)


def _entries(folder: str) -> Sequence[os.DirEntry[str] | Problem]:
    try:
        return list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        return [Problem(folder, f"can't list the folder ({error.strerror})")]


def _sessions_in(project: str) -> Iterator[SourceItem | Problem]:
    transcripts: list[str] = []
    subagents: dict[str, list[str]] = {}
    for entry in _entries(project):
        if isinstance(entry, Problem):
            yield entry
        elif entry.name.endswith(_SUFFIX):
            transcripts.append(entry.path)
        elif entry.is_dir():
            subagents[entry.path + _SUFFIX] = _subagents_in(entry.path)
    for path in transcripts:
        yield file_item(path, subagents.pop(path, ()))
    for orphans in subagents.values():
        yield from map(file_item, orphans)


def _subagents_in(session: str) -> list[str]:
    return sorted(
        os.path.join(folder, name)
        for folder, _, names in os.walk(os.path.join(session, "subagents"))
        for name in names
        if name.startswith("agent-") and name.endswith(_SUFFIX)
    )


def _read(unit: SourceItem) -> ParseResults:
    from chronicle.sources.claude_code.session import read_session

    return read_session(unit)


def _claim(path: Path) -> list[SourceItem] | None:
    from chronicle.sources.claude_code.records import is_helper, is_transcript

    if is_transcript(path):
        return [file_item(path, _subagents_in(os.path.splitext(path)[0]))]
    return [] if is_helper(path) else None


SOURCE = Source(
    name="claude-code",
    label="Claude Code",
    version=1,
    folders=_folders,
    find=_find,
    read=_read,
    claim=_claim,
    resume=("claude", "--resume", "{id}"),
)
