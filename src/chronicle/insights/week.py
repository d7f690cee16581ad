"""A week of work, project by project. Weeks run from Monday, in local time."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from chronicle.archive.conditions import REAL_CONVERSATION
from chronicle.archive.filters import Filters
from chronicle.archive.reading import Archive
from chronicle.archive.select import across_projects
from chronicle.insights.summary import ConversationSummary, accounts
from chronicle.insights.topics import topic_names
from chronicle.model import ConversationInfo, Folder
from chronicle.text.periods import period

_MOST_TOPICS = 5
_WEEK = timedelta(days=7)


class WeekTotals(Struct, frozen=True):
    """A person's own: scripted runs are counted apart."""

    conversations: int = 0
    prompts: int = 0
    days: int = 0


class ProjectWeek(Struct, frozen=True):
    folder: Folder
    summaries: list[ConversationSummary]  # Oldest first.
    scripted: list[ConversationInfo]
    topics: list[str]
    totals: WeekTotals
    previous: WeekTotals

    @property
    def files(self) -> list[str]:
        """Those that the most conversations changed come first."""
        return [path for path, _ in Counter(path for each in self.summaries for path in each.files).most_common()]


class Week(Struct, frozen=True):
    monday: date
    is_over: bool
    projects: list[ProjectWeek]  # The busiest first, and work outside any project last.
    totals: WeekTotals
    previous: WeekTotals
    gone_quiet: list[Folder]  # Worked on in the week before, and not in this one.

    @property
    def sunday(self) -> date:
        return self.monday + timedelta(days=6)


def monday_of(week: str, now: float) -> date:
    """The start of the week that holds the named day, or the start of the named period."""
    named = {"": "today", "this": "today", "current": "today", "last": "last week", "previous": "last week"}
    day = date.fromtimestamp(period(named.get(week.strip().lower(), week), now)[0])
    return day - timedelta(days=day.weekday())


def summarize_week(archive: Archive, filters: Filters, week: str = "", now: float | None = None) -> Week:
    now = time.time() if now is None else now
    monday = monday_of(week, now)
    during = _during(across_projects(filters), monday)
    conversations = archive.conversations(during, also=REAL_CONVERSATION)
    told = accounts(archive, [conversation for conversation in conversations if not conversation.scripted], during)
    told.sort(key=lambda account: account.last_active or 0)
    earlier = _prompt_times(archive, _during(during, monday - _WEEK))
    folders = {
        conversation.folder.project: conversation.folder
        for conversation in (*(a.conversation for a in told), *(c for c in conversations if c.scripted))
    }
    projects = []
    for project, folder in folders.items():
        own = [account for account in told if account.conversation.folder.project == project]
        projects.append(
            ProjectWeek(
                folder,
                own,
                [
                    conversation
                    for conversation in conversations
                    if conversation.scripted and conversation.folder.project == project
                ],
                topic_names(archive, [account.conversation for account in own], min(_MOST_TOPICS, 1 + len(own))),
                _activity(account.prompt_times for account in own),
                _activity(times for conversation, times in earlier if conversation.folder.project == project),
            )
        )
    projects.sort(key=lambda each: (not each.folder.project, -each.totals.prompts, each.folder.name))
    quiet = {
        conversation.folder.project: conversation.folder
        for conversation, _ in earlier
        if conversation.folder.project not in ("", *folders)
    }
    return Week(
        monday,
        now >= (during.until or 0),
        projects,
        _activity(account.prompt_times for account in told),
        _activity(times for _, times in earlier),
        list(quiet.values()),
    )


def _during(filters: Filters, monday: date) -> Filters:
    since, until = (datetime.combine(day, datetime.min.time()).timestamp() for day in (monday, monday + _WEEK))
    return replace(filters, since=since, until=until)


def _prompt_times(archive: Archive, during: Filters) -> list[tuple[ConversationInfo, list[float | None]]]:
    found = []
    for conversation in archive.conversations(during, also=REAL_CONVERSATION):
        dialogue = (
            []
            if conversation.scripted
            else [each for each in archive.dialogue(conversation) if during.covers(each.time)]
        )
        if dialogue:
            found.append(
                (conversation, [message.time or conversation.ended for message in dialogue if message.role == "user"])
            )
    return found


def _activity(prompt_times: Iterable[Sequence[float | None]]) -> WeekTotals:
    conversations = list(prompt_times)
    days = {date.fromtimestamp(moment) for times in conversations for moment in times if moment}
    return WeekTotals(len(conversations), sum(map(len, conversations)), len(days))
