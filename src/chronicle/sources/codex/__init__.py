"""Codex: JSON Lines rollouts, of which a thread has one, and one more for each revert.

Every sync runs this module, so it only finds, and from file names alone. A subagent's rollout can't be told by its
name: it is a unit of its own, read as asides of the thread that started it.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from chronicle.model import Problem
from chronicle.sources.codex.store import rollouts_beside, rollouts_under, root_of, thread_in_name, titles_in
from chronicle.sources.kit.source import ParseResults, Source, SourceItem, file_item, folder_from_env


def _folders() -> list[Path]:
    return [folder_from_env("CODEX_HOME", Path.home() / ".codex")]


def _find(roots: Sequence[Path]) -> Iterator[SourceItem | Problem]:
    for folder in roots:
        root = folder / ".codex" if (folder / ".codex/sessions").is_dir() else folder  # A mounted home.
        problems: list[Problem] = []
        threads = rollouts_under(root, problems)
        titles = titles_in(root) if threads else {}
        yield from problems
        for thread, rollouts in threads.items():
            yield _unit(list(rollouts.values()), titles.get(thread))


def _unit(paths: list[str], title: str | None) -> SourceItem:
    first, *others = sorted(paths)
    return file_item(first, others, hints=(title,) if title else ())


def _read(unit: SourceItem) -> ParseResults:
    from chronicle.sources.codex.thread import read_thread

    return read_thread(unit)


def _claim(path: Path) -> list[SourceItem] | None:
    from chronicle.sources.codex.records import header_of, is_helper

    header = header_of(str(path))
    if header is None:
        return [] if is_helper(path) else None
    root = root_of(path)
    title = titles_in(root).get(header.id) if root else None
    if thread_in_name(path.name) != header.id:
        return [_unit([str(path)], title)]
    return [_unit(list(rollouts_beside(path).get(header.id, {}).values()) or [str(path)], title)]


SOURCE = Source(
    name="codex",
    label="Codex",
    version=1,
    folders=_folders,
    find=_find,
    read=_read,
    claim=_claim,
    resume=("codex", "resume", "{id}"),
)
