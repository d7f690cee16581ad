"""A conversation as a series of requests and the work on them, and the conversations that carried its work on."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache
from unicodedata import normalize

from chronicle.activity.edits import edited_paths, is_edit, relative_path
from chronicle.activity.plans import may_update_plan, proposed_plan
from chronicle.activity.runs import is_command
from chronicle.activity.tickets import Ticket, is_ticket_call, ticket_changes
from chronicle.archive.conditions import REAL_CONVERSATION, Condition
from chronicle.archive.filters import Filters
from chronicle.archive.passages import is_chronicle_call
from chronicle.archive.reading import Archive
from chronicle.archive.select import in_project
from chronicle.archive.sequels import branches, carrying_on
from chronicle.model import CONTINUES_KEY, ConversationInfo, Message, NumberedMessage
from chronicle.paths import is_absolute
from chronicle.progress.checkout import Checkout, repository_root
from chronicle.text.statements import Statement, statements

_CACHED_CONVERSATIONS = 64
_MAX_SUCCESSORS = 6
SHARED_BRANCH = re.compile(r"(?:main|master|trunk|develop(?:ment)?|dev|default|staging|HEAD|te?mp|release\b.*)?")


class Exchange:
    """A prompt, and everything up to the next one."""

    def __init__(
        self,
        work: "Work",
        prompt: NumberedMessage | None,
        steps: list[NumberedMessage],
        before: "Exchange | None" = None,
    ) -> None:
        self.work, self.prompt, self.before = work, prompt, before
        self.steps = steps  # The agent's messages and tool calls.

    @cached_property
    def reply(self) -> NumberedMessage | None:
        """The message that ended the agent's turn. Those before a tool call are running commentary."""
        if self.work.conversation.source == "aider":  # It applies its edits after it replies.
            return next((step for step in reversed(self.steps) if step.is_dialogue), None)
        last = next((step for step in reversed(self.steps) if not _is_bookkeeping(step)), None)
        return last if last and last.is_dialogue else None

    @property
    def is_for_the_app(self) -> bool:
        """Whether it is a command such as `/exit` or `!ls`, which the agent doesn't answer."""
        is_command = self.prompt is not None and self.prompt.text.startswith(("/", "!"))
        return is_command and not any(step.is_dialogue for step in self.steps)

    @property
    def reply_statements(self) -> list[Statement]:
        return self.work.statements(self.reply) if self.reply else []

    @cached_property
    def dialogue(self) -> list[NumberedMessage]:
        return [each for each in (self.prompt, *self.steps) if each and each.is_dialogue]

    @cached_property
    def plain_dialogue(self) -> str:
        return plain("\n".join(each.text for each in self.dialogue))

    @cached_property
    def edited_files(self) -> set[str]:
        """The project's files that it changed. An agent's own plan file is not among them."""
        folder = self.work.conversation.folder
        paths = (relative_path(path, folder.root) for step in self.steps for path in edited_paths(step, folder.path))
        return set(paths).intersection(self.work.project_files)

    @cached_property
    def has_edits(self) -> bool:
        return any(map(is_edit, self.steps))


class Work:
    """One conversation's dialogue and tool calls, without their output, from message number `first` on."""

    def __init__(
        self, archive: Archive, conversation: ConversationInfo, until: float | None, first: int = 0, calls: bool = True
    ) -> None:
        def is_wanted(message: Message) -> bool:
            return (_is_needed(message) if calls else message.is_dialogue) and _is_before(message, until)

        self._archive, self.mask = archive, archive.mask
        self._statements: dict[int, list[Statement]] = {}
        self.conversation = conversation
        self.messages = list(archive.messages(conversation, first, wanted=is_wanted))

    @cached_property
    def exchanges(self) -> list[Exchange]:
        found: list[Exchange] = []
        for message in self.messages:
            if message.is_dialogue and message.role == "user":
                found.append(Exchange(self, message, [], found[-1] if found else None))
            else:
                found = found or [Exchange(self, None, [])]
                found[-1].steps.append(message)
        return found

    @property
    def is_unused(self) -> bool:
        """Whether `resume --in` prepared it, and nothing has been said in it yet."""
        return all(message.key.startswith(CONTINUES_KEY) for message in self.messages)

    @property
    def last_exchange(self) -> Exchange | None:
        real = (each for each in reversed(self.exchanges) if not each.is_for_the_app)
        return next(real, None)

    @cached_property
    def last_edits(self) -> dict[str, NumberedMessage]:
        """The last edit to each file, latest first. Paths start at the worktree's root, unless they are outside it."""
        folder, found = self.conversation.folder, dict[str, NumberedMessage]()
        for message in reversed(self.messages):
            for path in edited_paths(message, folder.path):
                found.setdefault(relative_path(path, folder.root), message)
        return found

    @cached_property
    def project_files(self) -> list[str]:
        return list(filter(_is_in_project, self.last_edits))

    @property
    def files_seen(self) -> list[str]:
        """The project's files that it read, changed or tried to change."""
        paths = (
            relative_path(path, self.conversation.folder.root) for path in self._archive.touched(self.conversation)
        )
        return sorted(filter(_is_in_project, paths))

    @cached_property
    def tickets(self) -> list[Ticket]:
        return list(ticket_changes(self.with_output(is_ticket_call)))

    def statements(self, message: NumberedMessage) -> list[Statement]:
        if message.position not in self._statements:
            self._statements[message.position] = statements(message)
        return self._statements[message.position]

    def with_output(self, wanted: Callable[[Message], object]) -> list[NumberedMessage]:
        """The wanted calls and their results, in order. Only the blocks that hold them are decompressed."""
        calls = [each for each in self.messages if each.kind == "tool_call" and wanted(each)]
        ids = {call.tool.call_id for call in calls if call.tool}

        def is_result(message: Message) -> bool:
            return message.kind == "tool_result" and message.tool is not None and message.tool.call_id in ids

        found = {call.position: call for call in calls}
        for turn in sorted({turn for call in calls for turn in (call.turn, call.turn + 1)}):
            results = self._archive.messages(self.conversation, turn, turn, tool_output=True, wanted=is_result)
            found |= {result.position: result for result in results}
        return [found[position] for position in sorted(found)]


class WorkReader:
    """Reads conversations as they stood at `until`, and remembers the last few."""

    def __init__(self, archive: Archive, until: float | None = None) -> None:
        self.archive, self.until = archive, until
        self.read = lru_cache(_CACHED_CONVERSATIONS)(lambda conversation: Work(archive, conversation, until))
        self._checkouts = cache(lambda root: Checkout(root, until))

    def checkout(self, conversation: ConversationInfo) -> Checkout | None:
        """Its repository, if that is on this machine. A caller of the hub must not cause files to be read."""
        root = repository_root(conversation.folder) if self.archive.viewer.folder else ""
        return self._checkouts(root) if root else None

    def successors(self, work: Work) -> list[Work]:
        """The later conversations that went on with the work, oldest first: its thread's, and those that made edits
        on its own branch or in most of its files."""
        conversation = work.conversation
        related = carrying_on(conversation, own_branch(conversation), work.project_files)
        return self.later(conversation, conversation.ended, related, _MAX_SUCCESSORS)

    def later_branches(self, conversation: ConversationInfo) -> set[str]:
        """The other branches that the project's later conversations ran on."""
        since = Filters(since=conversation.ended, until=self.until)
        return branches(self.archive, since, conversation.folder.project) - {conversation.branch}

    def later(self, conversation: ConversationInfo, after: float | None, also: Condition, limit: int) -> list[Work]:
        """The first few of the project's other conversations that meet the condition and went on after that time."""
        if after is None:
            return []
        where = in_project(self.archive, conversation.folder.project) & REAL_CONVERSATION & also
        found = self.archive.conversations(Filters(since=after, until=self.until), also=where)
        others = [each for each in reversed(found) if each.id != conversation.id]
        return [self.read(each) for each in others[:limit]]


def plain(text: str) -> str:
    """The text in lower case and ASCII, for a quick search. Accents go, as they do from terms."""
    return text.lower() if text.isascii() else normalize("NFKD", text.casefold()).encode("ascii", "ignore").decode()


def own_branch(conversation: ConversationInfo) -> str | None:
    """Its branch, unless that is one where unrelated work goes on."""
    return None if SHARED_BRANCH.fullmatch(conversation.branch) else conversation.branch


def joined_exchanges(works: Sequence[Work]) -> list[Exchange]:
    """Their exchanges in order. Of one that a fork copied, the fork's copy stays."""
    found: dict[object, Exchange] = {}
    for exchange in (each for work in works for each in work.exchanges if not each.is_for_the_app):
        prompt = exchange.prompt
        found[(prompt.time, prompt.text) if prompt and prompt.time else exchange] = exchange
    return list(found.values())


def exchanges_after(message: NumberedMessage, own: Work, others: Sequence[Work]) -> list[Exchange]:
    """What happened after a message: the rest of its own exchange, and every later one."""
    found = _exchanges_from(own, lambda each: each.position > message.position)
    for work in others:
        found += _exchanges_from(work, lambda each: (each.time or 0) > (message.time or 0))
    return found


def _exchanges_from(work: Work, is_later: Callable[[NumberedMessage], bool]) -> list[Exchange]:
    at = bisect_left(work.exchanges, True, key=lambda each: bool(each.prompt and is_later(each.prompt)))
    rest = list(filter(is_later, work.exchanges[at - 1].steps)) if at else []
    return [*([Exchange(work, None, rest)] if rest else []), *work.exchanges[at:]]


def _is_in_project(path: str) -> bool:
    return not is_absolute(path) and path != "." and not path.startswith(".git/")


def _is_bookkeeping(step: NumberedMessage) -> bool:
    """Whether it may follow a reply without making that mere commentary."""
    return step.kind == "summary" or bool(step.aside) or bool(proposed_plan(step))


def _is_before(message: Message, until: float | None) -> bool:
    return until is None or (message.time or 0) < until


def _is_needed(message: Message) -> bool:
    if message.kind != "tool_call":
        return message.is_dialogue or (message.kind == "summary" and not message.aside)
    if message.aside:
        # What a subagent changes is changed for its parent too. No other aside affects where the work stands.
        return message.aside == "subagent" and (is_edit(message) or is_command(message) or may_update_plan(message))
    return not is_chronicle_call(message) or may_update_plan(message)
