"""Where a project's last piece of work stopped, for the briefing that opens a conversation.

Every conversation waits for it. So unlike a digest it runs no Git, and reads only the end of a long history.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice

from msgspec import Struct

from chronicle.archive.conditions import REAL_CONVERSATION
from chronicle.archive.filters import Filters
from chronicle.archive.naming import recent_conversations
from chronicle.archive.places.git_files import current_branch
from chronicle.archive.reading import Archive
from chronicle.archive.select import in_project
from chronicle.archive.sequels import in_thread
from chronicle.handoff.goals import find_goals, first_task
from chronicle.handoff.quoting import Quotation, quote_prompt
from chronicle.handoff.reports import last_word
from chronicle.handoff.standing import standing_vetoes
from chronicle.handoff.turns import TurnActions, turn_actions
from chronicle.model import ConversationInfo
from chronicle.progress.todos import todos_of
from chronicle.progress.work import SHARED_BRANCH, Work, WorkReader, joined_exchanges, own_branch
from chronicle.text.titles import is_real_request

_MAX_CANDIDATES = 12
_MAX_THREAD = 4
_MAX_OTHERS = 2
_LAST_MESSAGES = 600  # Of each conversation that is read with its tool calls.
# How far back vetoes are looked for.
_VETO_CONVERSATIONS = 100
_VETO_MESSAGES = 4000
_DAY = 24 * 3600


class LastThread(Struct, frozen=True, kw_only=True):
    conversation: ConversationInfo  # The one that it stopped in.
    days_ago: int
    task: Quotation | None  # The digest's goal.
    last_request: Quotation | None
    last_word: Quotation | None
    last_actions: TurnActions
    open: list[str]
    vetoes: list[Quotation]  # Its own, and the project's general ones.
    others: list[ConversationInfo]  # The latest of the project's other threads, which may be going on beside it.


class _QuickReader(WorkReader):
    def __init__(self, archive: Archive) -> None:
        super().__init__(archive)
        self.read = cache(lambda each: Work(archive, each, None, first=each.message_count - _LAST_MESSAGES))

    def checkout(self, conversation: ConversationInfo) -> None:
        return None


def find_last_thread(archive: Archive, after: float | None = None) -> LastThread | None:
    """Of the viewer's project, leaving out the caller's conversation, and threads that ended no later than `after`."""
    reader, project = _QuickReader(archive), archive.here.project
    where = in_project(archive, project) & REAL_CONVERSATION
    recent = archive.conversations(limit=_VETO_CONVERSATIONS + 1, also=where)

    def is_wanted(each: ConversationInfo) -> bool:
        is_new = after is None or (each.ended or 0) > after
        return each.folder.project == project and each.external_id != archive.viewer.session and is_new

    def threads(conversations: Iterable[ConversationInfo]) -> Iterator[list[Work]]:
        for each in {each.thread: each for each in conversations if is_wanted(each)}.values():
            members = archive.conversations(limit=_MAX_THREAD, also=in_thread(each))
            yield [work for work in map(reader.read, filter(is_wanted, reversed(members))) if not work.is_unused]

    candidates = _candidates(archive)
    found = chain(filter(_has_task, threads(candidates)), filter(_has_subject, threads(candidates)))
    if (works := next(found, None)) is None:
        return None
    exchanges, members = joined_exchanges(works), [work.conversation for work in reversed(works)]
    last = exchanges[-1]
    conversation = last.work.conversation
    beside = (each for each in recent[:_MAX_CANDIDATES] if each.thread != conversation.thread and not each.scripted)
    return LastThread(
        conversation=conversation,
        days_ago=int((time.time() - conversation.ended) // _DAY) if conversation.ended else 0,
        task=next(iter(find_goals(exchanges)), None),
        last_request=quote_prompt(last, last.prompt) if last.prompt else None,
        last_word=last_word(last, has_moved_on=True),
        last_actions=turn_actions(last, []),
        open=[each.text for each in todos_of(reader, members) if not each.done],
        vetoes=_vetoes(reader, works, recent),
        others=[each[-1].conversation for each in islice(filter(_has_subject, threads(beside)), _MAX_OTHERS)],
    )


def _candidates(archive: Archive) -> list[ConversationInfo]:
    """A person's work on the branch that is checked out comes first, and then the order is that of `latest`."""
    branch = current_branch(archive.here.worktree)
    on_branch = (
        () if SHARED_BRANCH.fullmatch(branch) else recent_conversations(archive, Filters(branch=branch), _MAX_THREAD)
    )
    return [*(each for each in on_branch if not each.scripted), *recent_conversations(archive, limit=_MAX_CANDIDATES)]


def _has_task(works: Sequence[Work]) -> bool:
    exchanges = joined_exchanges(works)
    return any(each.edited_files for each in exchanges) or first_task(exchanges) is not None


def _has_subject(works: Sequence[Work]) -> bool:
    """Whether there was at least a short question, as opposed to a greeting."""
    return _has_task(works) or any(
        each.prompt and is_real_request(each.prompt.text) for each in joined_exchanges(works)
    )


def _vetoes(reader: WorkReader, thread: Sequence[Work], recent: Sequence[ConversationInfo]) -> list[Quotation]:
    """Other conversations on the thread's own branch are the same work."""
    members, branch = {work.conversation.id for work in thread}, own_branch(thread[-1].conversation)
    own, others, room, since = list(thread), list[Work](), _VETO_MESSAGES, 0.0
    for count, each in enumerate(recent):
        if room <= 0 or count == _VETO_CONVERSATIONS:
            since = each.ended or 0
            break
        if each.id in members or each.scripted:  # A script's orders are not the user's.
            continue
        if each.branch == branch and len(own) < 2 * _MAX_THREAD:
            own.append(reader.read(each))
        else:
            others.append(Work(reader.archive, each, None, first=each.message_count - room, calls=False))
        room -= each.message_count
    cut_at = (first.time or 0 for work in (*own, *others) for first in work.messages[:1] if first.turn > 1)
    own.sort(key=lambda work: work.conversation.ended or 0)
    return standing_vetoes(joined_exchanges(own), joined_exchanges(others[::-1]), max([since, *cut_at]))
