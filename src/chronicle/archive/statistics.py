"""Totals of what a viewer can see."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import date, timedelta

from msgspec import Struct

from chronicle.archive import sync_state
from chronicle.archive.filters import EVERYTHING, Filters
from chronicle.archive.reading import Archive
from chronicle.model import Chat, Problem


class Total(Struct, frozen=True):
    name: str
    conversations: int
    messages: int
    last: float | None


class Statistics(Struct, frozen=True):
    conversations: int
    messages: int
    first: float | None
    last: float | None
    archive_bytes: int
    sources: list[Total]
    projects: list[Total]
    hosts: list[Total]
    period: str  # "day", "week" or "month": the steps of `activity`.
    activity: list[Total]  # In local time, oldest first, quiet steps included.
    problems: list[Problem]


def statistics(archive: Archive, filters: Filters = EVERYTHING) -> Statistics:
    chats = archive.chats(filters)
    dated = [chat for chat in chats if chat.started]
    first = min((chat.started or 0 for chat in dated), default=None)
    last = max((chat.ended or 0 for chat in dated), default=None)
    period, activity = _activity(dated)
    names = _project_names(chats)
    return Statistics(
        conversations=len(chats),
        messages=sum(chat.message_count for chat in chats),
        first=first,
        last=last,
        archive_bytes=archive.settings.archive_file.stat().st_size,
        sources=_totals(chats, lambda chat: chat.source),
        projects=_totals(chats, lambda chat: names[chat.folder.project]),
        hosts=_totals(chats, lambda chat: chat.host),
        period=period,
        activity=activity,
        problems=_problems(archive),
    )


def _problems(archive: Archive) -> list[Problem]:
    found = sync_state.problems(archive.db)
    if archive.visible:
        # A file that can't be read has no project to judge by, and its path may name a private one.
        sources = sorted({source for source, _ in found})
        return [Problem(source, "Some files can't be read; `chronicle doctor` names them.") for source in sources]
    return [*archive.settings.problems, *(Problem(each.path, archive.mask(each.reason)) for _, each in found)]


def _project_names(chats: Iterable[Chat]) -> dict[str, str]:
    """A project's short name, or its whole one where two would be alike."""
    short = {chat.folder.project: chat.folder.name for chat in chats}
    taken = list(short.values())
    return {project: (name if taken.count(name) == 1 else project) or "(no project)" for project, name in short.items()}


def _totals(chats: Iterable[Chat], name_of: Callable[[Chat], str]) -> list[Total]:
    groups = defaultdict(list)
    for chat in chats:
        groups[name_of(chat)].append(chat)
    totals = (
        Total(name, len(group), sum(chat.message_count for chat in group), group[0].ended)
        for name, group in groups.items()
    )
    return sorted(totals, key=lambda total: (-total.conversations, total.name))


def _activity(chats: list[Chat]) -> tuple[str, list[Total]]:
    days = {chat.row: date.fromtimestamp(chat.started or 0) for chat in chats}
    if not days:
        return "day", []
    first, span = min(days.values()), (max(days.values()) - min(days.values())).days
    period = "day" if span <= 31 else "week" if span <= 7 * 26 else "month"

    def step(day: date) -> str:
        return f"{day:%Y-%m}" if period == "month" else str(day - timedelta(day.weekday() if period == "week" else 0))

    busy = {total.name: total for total in _totals(chats, lambda chat: step(days[chat.row]))}
    steps = dict.fromkeys(step(first + timedelta(offset)) for offset in range(span + 1))
    return period, [busy.get(name, Total(name, 0, 0, None)) for name in steps]
