"""A week of work, project by project. Weeks run from Monday, in local time."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from chronicle.archive.filters import REAL_CONVERSATION, Filters
from chronicle.archive.reading import Archive
from chronicle.archive.select import across_projects
from chronicle.insights.summary import Account, accounts
from chronicle.insights.topics import topic_names
from chronicle.model import Chat, Folder
from chronicle.text.periods import period

_MOST_TOPICS = 5
_WEEK = timedelta(days=7)


class Activity(Struct, frozen=True):
    """A person's own: scripted runs are counted apart."""

    conversations: int = 0
    prompts: int = 0
    days: int = 0


class ProjectWeek(Struct, frozen=True):
    folder: Folder
    accounts: list[Account]  # Oldest first.
    scripted: list[Chat]
    topics: list[str]
    activity: Activity
    before: Activity

    @property
    def files(self) -> list[str]:
        """Those that the most conversations changed come first."""
        return [path for path, _ in Counter(path for each in self.accounts for path in each.files).most_common()]


class Week(Struct, frozen=True):
    monday: date
    is_over: bool
    projects: list[ProjectWeek]  # The busiest first, and work outside any project last.
    activity: Activity
    before: Activity
    gone_quiet: list[Folder]  # Worked on in the week before, and not in this one.


def monday_of(week: str, now: float) -> date:
    """The start of the week that holds the named day, or the start of the named period."""
    named = {"": "today", "this": "today", "current": "today", "last": "last week", "previous": "last week"}
    day = date.fromtimestamp(period(named.get(week.strip().lower(), week), now)[0])
    return day - timedelta(days=day.weekday())


def summarise_week(archive: Archive, filters: Filters, week: str = "", now: float | None = None) -> Week:
    now = time.time() if now is None else now
    monday = monday_of(week, now)
    during = _during(across_projects(filters), monday)
    chats = archive.chats(during, also=REAL_CONVERSATION)
    told = accounts(archive, [chat for chat in chats if not chat.scripted], during)
    told.sort(key=lambda account: account.last_active or 0)
    earlier = _prompt_times(archive, _during(during, monday - _WEEK))
    folders = {
        chat.folder.project: chat.folder for chat in (*(a.chat for a in told), *(c for c in chats if c.scripted))
    }
    projects = []
    for project, folder in folders.items():
        own = [account for account in told if account.chat.folder.project == project]
        projects.append(
            ProjectWeek(
                folder,
                own,
                [chat for chat in chats if chat.scripted and chat.folder.project == project],
                topic_names(archive, [account.chat for account in own], min(_MOST_TOPICS, 1 + len(own))),
                _activity(account.prompt_times for account in own),
                _activity(times for chat, times in earlier if chat.folder.project == project),
            )
        )
    projects.sort(key=lambda each: (not each.folder.project, -each.activity.prompts, each.folder.name))
    quiet = {chat.folder.project: chat.folder for chat, _ in earlier if chat.folder.project not in ("", *folders)}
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


def _prompt_times(archive: Archive, during: Filters) -> list[tuple[Chat, list[float | None]]]:
    found = []
    for chat in archive.chats(during, also=REAL_CONVERSATION):
        dialogue = [] if chat.scripted else [each for each in archive.dialogue(chat) if during.covers(each.time)]
        if dialogue:
            found.append((chat, [entry.time or chat.ended for entry in dialogue if entry.role == "user"]))
    return found


def _activity(prompt_times: Iterable[Sequence[float | None]]) -> Activity:
    chats = list(prompt_times)
    days = {date.fromtimestamp(moment) for times in chats for moment in times if moment}
    return Activity(len(chats), sum(map(len, chats)), len(days))
