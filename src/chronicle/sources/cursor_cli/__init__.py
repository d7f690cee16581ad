"""Cursor's command-line agent: one database for each chat."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from chronicle.sources.cursor import layout
from chronicle.sources.kit.source import ParseResults, Source, SourceItem


def _find(folders: Sequence[Path]) -> Iterator[SourceItem]:
    if not (stores := layout.cli_stores(folders)):
        return
    from chronicle.sources.kit.sqlite import store_unit

    transcripts = layout.transcripts(folders)
    # A subagent has a store of its own; its work is read from its transcript, with its parent.
    subagents = {
        layout.chat_of(path) for unit in transcripts.values() for path in unit.related if layout.is_subagent(path)
    }
    for chat in sorted(stores.keys() - subagents):
        for store in stores[chat]:
            unit = store_unit(store, [os.path.join(os.path.dirname(store), "meta.json")], part=chat)
            yield layout.joined(unit, transcripts[chat]) if chat in transcripts else unit


def _read(unit: SourceItem) -> ParseResults:
    from chronicle.sources.cursor_cli import store

    return store.read(unit)


def _claim(path: Path) -> list[SourceItem] | None:
    from chronicle.sources.cursor_cli import store

    return store.claim(path)


SOURCE = Source(
    name="cursor-cli",
    label="Cursor CLI",
    version=1,
    folders=layout.agent_folders,
    find=_find,
    read=_read,
    claim=_claim,
    resume=("cursor-agent", "--resume={id}"),
)
