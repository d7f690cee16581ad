"""Which conversations an insight is drawn from."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from chronicle.archive.filters import ALWAYS, REAL_CONVERSATION, Condition, Filters
from chronicle.archive.naming import resolve
from chronicle.archive.reading import Archive
from chronicle.model import ConversationInfo

EVERY_PROJECT = "*"
MAX_CONVERSATIONS = 50


class ConversationSelection(Struct, frozen=True):
    conversations: list[ConversationInfo]  # Newest first.
    total: int  # How many matched, where only the newest were taken.
    project: str = ""  # As it was asked for. Empty for named conversations, and for all projects.


def rows(archive: Archive, filters: Filters, also: Condition = ALWAYS) -> list[int]:
    """The rows of the matching conversations, newest first: far cheaper than the conversations themselves."""
    where = archive.where(filters) & REAL_CONVERSATION & also
    query = f"SELECT row FROM conversations c WHERE message_count AND {where.sql} ORDER BY ended DESC, id"
    return [row for (row,) in archive.db.execute(query, where.values)]


def across_projects(filters: Filters) -> Filters:
    """For what covers every project unless one is named."""
    return replace(filters, project="") if filters.project == EVERY_PROJECT else filters


def narrowed(archive: Archive, filters: Filters, names: Iterable[str] = ()) -> Filters:
    """To the named conversations; or to the viewer's project, unless the filters name another or a client."""
    if ids := tuple(resolve(archive, name, across_projects(filters)).id for name in names):
        return Filters(ids=ids)
    if filters.project or filters.client or archive.settings.demo:
        return across_projects(filters)
    here = replace(filters, project=archive.viewer.folder)
    stands_nowhere = archive.viewer.kind == "person" and not archive.here.main and not archive.count(here)
    return filters if stands_nowhere else here


def select(
    archive: Archive, filters: Filters, names: Iterable[str] = (), most: int = MAX_CONVERSATIONS
) -> ConversationSelection:
    """All that are named, or else the project's newest."""
    filters = narrowed(archive, filters, names)
    if filters.ids:
        named = archive.conversations(filters)
        return ConversationSelection(named, len(named))
    return ConversationSelection(
        archive.conversations(filters, most, also=REAL_CONVERSATION), len(rows(archive, filters)), filters.project
    )
