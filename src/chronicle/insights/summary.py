"""Summarizing a conversation: what was asked, what came of it, and what was decided, changed and left open."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from chronicle.activity.git import GitWork, git_work, is_git_call, may_make_git_work
from chronicle.activity.shell import is_read_only
from chronicle.archive.filters import NO_FILTERS, Filters
from chronicle.archive.reading import Archive
from chronicle.insights.changes import Change, find_changes
from chronicle.insights.decisions import Decision, find_decisions
from chronicle.insights.headlines import branch_line, capitalized, chore_of, is_task, question_line, task_line
from chronicle.insights.outcomes import OutcomeKind, WorkOutcome, find_outcomes
from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.progress.todos import Todo, todos_of
from chronicle.progress.undoing import kept_commits
from chronicle.progress.work import Exchange, Work, WorkReader
from chronicle.text.splitter import shorten
from chronicle.text.titles import carried_plan, is_real_request, plan_heading

_MAX_REQUEST_CHARS = 260
_OPENING_PROMPTS = 3


class Request(Struct, frozen=True):
    message: NumberedMessage
    text: str


class ConversationSummary(Struct):
    conversation: ConversationInfo
    title: str  # The one that a person, an app or a plan gave it. Empty if its title is only the start of a prompt.
    branch: str  # Its branch's name in words, if that names the work.
    subject: str  # The request, if it reads as a title.
    chore: str  # The kind of routine, such as "merges", if it opened with one.
    is_work: bool  # Whether it changed something, as opposed to answering.
    request: Request | None
    outcomes: list[WorkOutcome]
    git: GitWork
    decisions: list[Decision]
    files: list[str]  # The most edited first.
    prompts: list[NumberedMessage]
    last_active: float | None
    todos: list[Todo] = []

    @property
    def headline(self) -> str:
        """What the work was, where the conversation's title may be only how the user opened."""
        commits = [each.text for each in self.of_kind("commit")]
        main = [each.text for each in (*self.of_kind("pull_request"), *self.of_kind("plan", "planning"))]
        # A commit names only a part of the work on a branch.
        names = [self.title, *main, self.branch if commits else "", *commits, self.subject, self.branch]
        return next(filter(None, names), capitalized(self.conversation.title))

    @property
    def prompt_times(self) -> list[float | None]:
        return [prompt.time or self.conversation.ended for prompt in self.prompts]

    def of_kind(self, *kinds: OutcomeKind) -> list[WorkOutcome]:
        return [each for each in self.outcomes if each.kind in kinds]

    @property
    def open_todos(self) -> list[Todo]:
        return [todo for todo in self.todos if not todo.done]

    @property
    def steps_left(self) -> int:
        """How many steps of the agent's own plan are unfinished."""
        return sum(todo.from_plan for todo in self.open_todos)


def summarize(
    archive: Archive, conversations: Sequence[ConversationInfo], during: Filters = NO_FILTERS
) -> list[ConversationSummary]:
    """Summarize what happened in the filters' time range. A conversation with no dialogue in it is left out."""
    reader = WorkReader(archive, during.until)
    summaries: dict[str, ConversationSummary] = {}

    def read_newest_first() -> Iterator[ConversationInfo]:
        """`todos_of` takes each conversation while the reader still holds it."""
        for conversation in sorted(conversations, key=lambda each: -(each.ended or 0)):
            if summary := _summarize_one(reader.read(conversation), during):
                summaries[conversation.id] = summary
                yield conversation

    for todo in todos_of(reader, read_newest_first()):
        summaries[todo.conversation.id].todos.append(todo)
    return [summaries[each.id] for each in conversations if each.id in summaries]


def _summarize_one(work: Work, during: Filters) -> ConversationSummary | None:
    conversation, folder = work.conversation, work.conversation.folder
    messages = [message for message in work.messages if during.covers(message.time)]
    if not (dialogue := [message for message in messages if message.is_dialogue]):
        return None
    prompts = [message for message in dialogue if message.role == "user"]
    exchanges = [
        Exchange(work, each.prompt, [step for step in each.steps if step.position >= messages[0].position])
        for each in work.exchanges
        if each.steps and each.steps[-1].position >= messages[0].position
    ]
    git = GitWork()
    if any(map(may_make_git_work, messages)):
        git = git_work(work.with_output(lambda call: is_git_call(call) and during.covers(call.time)), folder.path)
        git = replace(git, commits=kept_commits(git.commits, messages))
    changes = find_changes(exchanges, git)
    files = Counter(path for change in changes if not change.is_undone for path in change.paths)
    opening = next((each for each in exchanges if each.prompt and is_real_request(each.prompt.text)), None)
    is_work = bool(changes or git.commits or (opening and _is_done_by_commands(opening)))
    chore = chore_of(opening) if opening else ""
    return ConversationSummary(
        conversation=conversation,
        title=conversation.title if _has_own_title(work) else "",
        branch=branch_line(conversation.branch, (each.text for each in work.messages)),
        subject=_subject(opening, changes, is_work) if opening and not chore else "",
        chore=chore,
        is_work=is_work,
        request=_first_request(prompts),
        outcomes=find_outcomes(exchanges, changes, git) if exchanges else [],
        git=git,
        decisions=[each for each in find_decisions(work) if during.covers(each.message.time)],
        files=[path for path, _ in files.most_common()],
        prompts=prompts,
        last_active=dialogue[-1].time or conversation.ended,
    )


def _first_request(prompts: Sequence[NumberedMessage]) -> Request | None:
    """The first prompt that is more than a greeting."""
    if not prompts:
        return None
    prompt = next((each for each in prompts[:_OPENING_PROMPTS] if is_real_request(each.text)), prompts[0])
    return Request(prompt, shorten(plan_heading(carried_plan(prompt.text)) or prompt.text, _MAX_REQUEST_CHARS))


def _has_own_title(work: Work) -> bool:
    """False if the title is only the start of a prompt."""
    title = work.conversation.title
    prompts = (each.prompt.text for each in work.exchanges[: 2 * _OPENING_PROMPTS] if each.prompt)
    return not any(title.rstrip("…") in shorten(each, 4 * len(title)) and not carried_plan(each) for each in prompts)


def _subject(opening: Exchange, changes: Sequence[Change], is_work: bool) -> str:
    if any(each.is_undone and each.exchange is opening for each in changes):
        return ""
    return task_line(opening) if is_work else question_line(opening)


def _is_done_by_commands(exchange: Exchange) -> bool:
    """Whether it is an order that needs no edit, such as to deploy."""
    commands = (each.tool.command for each in exchange.steps if each.tool and not each.tool.had_no_effect)
    return is_task(task_line(exchange)) and any(command and not is_read_only(command) for command in commands)
