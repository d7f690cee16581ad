"""What the filters offer: only what the viewer's history holds."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from chronicle.archive.filters import condition
from chronicle.archive.reading import Archive
from chronicle.web.templating import source_label

Options = dict[str, str]
"""Each value for the address, with its label."""

_ANNOTATED = condition("json_extract(c.annotations, '$.tags') NOT NULL OR json_extract(c.annotations, '$.type') > ''")


class Choices(Struct, frozen=True):
    projects: Options
    sources: Options
    hosts: Options  # Empty unless there are several.
    tags: Options
    types: Options


def choices(archive: Archive) -> Choices:
    where = archive.where()
    query = f"SELECT DISTINCT folder, source FROM conversations c WHERE message_count AND {where.sql}"
    rows = archive.db.execute(query, where.values).fetchall()
    folders = [archive.folders[folder] for folder, _ in rows]
    names = {each.project: each.name for each in folders if each.project}
    uses = Counter(names.values())
    hosts = _plain(each.host or archive.settings.host for each in folders)
    annotations = [chat.annotations for chat in archive.chats(also=_ANNOTATED)]
    return Choices(
        projects=_in_order({project: name if name and uses[name] == 1 else project for project, name in names.items()}),
        sources=_in_order({source: source_label(source) for _, source in rows}),
        hosts=hosts if len(hosts) > 1 else {},
        tags=_plain(tag for each in annotations for tag in each.tags),
        types=_plain(each.type for each in annotations),
    )


def _plain(names: Iterable[str]) -> Options:
    """The filters ignore letter case, so one spelling of each will do."""
    spellings = {name.casefold(): name for name in names if name}
    return _in_order({name: name for name in spellings.values()})


def _in_order(options: Options) -> Options:
    return dict(sorted(options.items(), key=lambda option: option[1].casefold()))
