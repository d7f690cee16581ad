"""The little that a hook archives. It takes no sync lock: like an import, it may write beside a running sync."""

import heapq
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from chronicle.archive import sync_state
from chronicle.archive.database import Database, connect
from chronicle.hooks.events import Event
from chronicle.ingest import discover
from chronicle.ingest.pipeline import Job
from chronicle.ingest.report import IngestReport
from chronicle.ingest.storing import store_units
from chronicle.ingest.sync import stamp_prefix
from chronicle.settings import Settings, load
from chronicle.sources.kit.source import Source, SourceItem
from chronicle.text.encoding import replace_surrogates

_NEWEST = 8
_NEWEST_BYTES = 64 << 20

Found = tuple[Source, SourceItem]


def capture(settings: Settings, event: Event) -> None:
    """Archive the event's conversation; at a start, the newest few instead, since an app without hooks may have run."""
    if "exclude" in settings.unreadable_options:
        return  # Damaged settings must not let in what they exclude.
    sources = discover.wanted_sources(settings)
    with connect(settings) as db:
        if event.moment == "start":
            wanted = list(_newest(db, settings, sources))
        else:
            wanted = _in_cursor(db, settings, sources, event) or _claimed(sources, event.transcript)
        known = sync_state.load(db)
        for source, unit in wanted:
            stamp, seen = (
                stamp_prefix(source, settings) + replace_surrogates(unit.stamp),
                known.get(Job(source.name, unit).key),
            )
            if not seen or seen.stamp != stamp:
                store_units(db, settings, [(source, unit, stamp)], IngestReport(), None)


def _found(db: Database, settings: Settings, sources: Sequence[Source]) -> Iterator[Found]:
    for source in sources:
        yield from ((source, each) for each in discover.find(source, settings, db) if isinstance(each, SourceItem))


def _newest(db: Database, settings: Settings, sources: Sequence[Source]) -> Iterator[Found]:
    room = _NEWEST_BYTES
    for source, unit in heapq.nlargest(_NEWEST, _found(db, settings, sources), key=lambda each: each[1].modified):
        if unit.size <= room:
            room -= unit.size
            yield source, unit


def _in_cursor(db: Database, settings: Settings, sources: Sequence[Source], event: Event) -> list[Found]:
    """Cursor's transcript may be missing, and is poorer than the store that a sync reads it with."""
    if not event.from_cursor or not event.session:
        return []
    own = [source for source in sources if source.name in ("cursor", "cursor-cli")]
    return [(source, unit) for source, unit in _found(db, settings, own) if unit.part == event.session]


def _claimed(sources: Sequence[Source], transcript: str) -> list[Found]:
    path = Path(transcript).absolute()
    for source in sources if path.is_file() else ():
        if (claimed := source.claim(path)) is not None:
            return [(source, unit) for unit in claimed]
    return []


if __name__ == "__main__":
    capture(load(), msgspec.json.decode(sys.argv[1], type=Event))
