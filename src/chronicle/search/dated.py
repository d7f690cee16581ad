"""Conversations by date alone."""

from chronicle.archive.filters import Filters
from chronicle.archive.reading import Archive
from chronicle.search.hits import Hit, Results
from chronicle.search.snippets import quote_opening


def date_range(archive: Archive, filters: Filters, limit: int = 50) -> Results:
    """Those whose dialogue falls in the filters' time range, newest first."""
    hits = [Hit(chat, 0.0, quote_opening(archive, chat)) for chat in archive.chats(filters, limit)]
    total = archive.count(filters)
    notes = [f"These are the newest {len(hits)} of {total}. Raise the limit or narrow the dates."]
    return Results(hits, notes if total > len(hits) else [])
