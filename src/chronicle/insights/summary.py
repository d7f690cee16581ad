"""Summarizing a conversation: what was asked, what came of it, and what was decided, changed and left open."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from chronicle.activity.edits import relative_path
from chronicle.activity.git import GitWork, git_work, is_git_call, may_make_git_work
from chronicle.archive.filters import NO_FILTERS, Filters
from chronicle.archive.reading import Archive
from chronicle.insights.decisions import Decision, find_decisions
from chronicle.insights.headlines import branch_line, capitalized, chore_of, request_line
from chronicle.insights.outcomes import OutcomeKind, WorkOutcome, changed_paths, find_outcomes
from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.progress.todos import Todo, todos_of
from chronicle.progress.work import Exchange, Work, WorkReader
from chronicle.text.splitter import shorten
from chronicle.text.titles import carried_plan, is_real_request

_MAX_REQUEST_CHARS = 260
_OPENING_PROMPTS = 3


class Request(Struct, frozen=True):
    message: NumberedMessage
    text: str
    chore: str  # The kind of routine that it asks for, if it does.


class ConversationSummary(Struct):
    conversation: ConversationInfo
    headline: str  # What the work was, where the title may be only how the user opened.
    has_own_title: bool  # Whether a person, an app or a plan gave it a title, which is then the headline.
    request: Request | None
    outcomes: list[WorkOutcome]
    git: GitWork
    decisions: list[Decision]
    files: list[str]  # The most edited first.
    prompt_times: list[float | None]
    last_active: float | None
    todos: list[Todo] = []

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
    summaries = {each.id: summary for each in conversations if (summary := _summarize_one(reader.read(each), during))}
    newest_first = sorted((each.conversation for each in summaries.values()), key=lambda each: -(each.ended or 0))
    for todo in todos_of(reader, newest_first):
        summaries[todo.conversation.id].todos.append(todo)
    return list(summaries.values())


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
    outcomes, request = find_outcomes(exchanges, git) if exchanges else [], _first_request(prompts)
    files = Counter(relative_path(path, folder.root) for each in messages for path in changed_paths(each, folder.path))
    has_own_title = _has_own_title(work)
    return ConversationSummary(
        conversation=conversation,
        headline=conversation.title if has_own_title else _headline(conversation, request, outcomes),
        has_own_title=has_own_title,
        request=request,
        outcomes=outcomes,
        git=git,
        decisions=[each for each in find_decisions(conversation, work.messages) if during.covers(each.message.time)],
        files=[path for path, _ in files.most_common()],
        prompt_times=[prompt.time or conversation.ended for prompt in prompts],
        last_active=dialogue[-1].time or conversation.ended,
    )


def _first_request(prompts: Sequence[NumberedMessage]) -> Request | None:
    """The first prompt that is more than a greeting."""
    for prompt in [*(each for each in prompts[:_OPENING_PROMPTS] if is_real_request(each.text)), *prompts[:1]]:
        text = request_line(prompt) if carried_plan(prompt.text) else shorten(prompt.text, _MAX_REQUEST_CHARS)
        return Request(prompt, text, chore_of(prompt))
    return None


def _has_own_title(work: Work) -> bool:
    """False if the title is only the start of a prompt."""
    title = work.conversation.title
    prompts = (each.prompt.text for each in work.exchanges[: 2 * _OPENING_PROMPTS] if each.prompt)
    return not any(title.rstrip("…") in shorten(each, 4 * len(title)) and not carried_plan(each) for each in prompts)


def _headline(conversation: ConversationInfo, request: Request | None, outcomes: Sequence[WorkOutcome]) -> str:
    def texts(kind: OutcomeKind) -> list[str]:
        return [each.text for each in outcomes if each.kind == kind]

    branch, commits = branch_line(conversation.branch), texts("commit")
    # One of several commits names only a part of the work.
    names = [*texts("pull_request"), *texts("plan"), branch if len(commits) > 1 else "", *commits]
    if request and request.chore:
        names.append(f"{branch}: {request.chore}" if branch else capitalized(request.chore))
    elif request:
        names.append(request_line(request.message))
    return next(filter(None, [*names, branch]), capitalized(conversation.title))
