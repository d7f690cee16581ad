"""The digest: where some work stands now, for another agent to continue it. It covers the conversation's thread."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from chronicle.activity.edits import edited_paths, is_edit, relative_path
from chronicle.activity.git import Commit, PullRequest, git_work, is_git_call
from chronicle.activity.plans import plan, proposed_plan
from chronicle.activity.shell import is_read_only
from chronicle.activity.tickets import Ticket
from chronicle.archive.reading import Archive
from chronicle.archive.sequels import in_thread
from chronicle.handoff.checks import DigestCommand, LastTests, describe_command, last_commands, last_tests
from chronicle.handoff.goals import find_goals
from chronicle.handoff.quoting import Quotation, quote_prompt
from chronicle.handoff.reports import last_word, lasting_part, lasting_work, work_report
from chronicle.handoff.vetoes import find_vetoes
from chronicle.model import ConversationInfo, NumberedMessage, ThreadNeighbours
from chronicle.paths import canonical
from chronicle.progress.checkout import GitState, uncommitted_files
from chronicle.progress.todos import Todo, todos_of
from chronicle.progress.undoing import asks_to_undo
from chronicle.progress.work import Exchange, Work, WorkReader, own_branch
from chronicle.text.excerpts import summary_proper

_MAX_THREAD = 6
_MAX_FINAL_TURNS = 4
_MAX_REQUESTS = 4
# Narrower than what a title skips: "don't push" has no subject, but the next agent must know it.
_SMALL_TALK = re.compile(
    r"\W*(?:(?:hi|hello|hey|there|thanks|thank you|ok|okay|yes|yeah|sure|please|go on|go ahead|carry on|continue"
    r"|keep going|do it|sounds good|looks good|good morning|/clear|/compact|/exit|/model\b.*)\b\W*)*",
    re.IGNORECASE,
)

Ending = Literal["answer", "request", "tool_call"]


class Digest(Struct, frozen=True, kw_only=True):
    conversation: ConversationInfo  # The one that was asked for.
    neighbours: ThreadNeighbours
    latest: ConversationInfo  # The last of its thread, where the work stopped.
    successors: list[ConversationInfo]  # Later ones outside the thread that made edits on its branch.
    goal: Quotation | None
    earlier_goal: Quotation | None  # That of the conversation that was asked for, if a later one set another.
    later_goals: list[Quotation]  # The requests for changes that followed it, apart from those that were undone.
    summary: Quotation | None  # From the last compaction. Unless it is current, only what had been asked for.
    summary_is_current: bool  # Whether the agent did nothing after it.
    steps: list[Todo]  # Those that the agent ticked off.
    reports: list[Quotation]  # On the work that lasted and was not committed at once, the largest piece last.
    commits: list[Commit]
    pull_requests: list[PullRequest]
    tickets: list[Ticket]  # Each filing and closing.
    todos: list[Todo]
    vetoes: list[Quotation]
    files: list[str]  # Relative to their conversation's folder, the most recently edited first.
    tests: LastTests | None
    git: GitState | None
    uncommitted: list[str]
    has_moved_on: bool  # Whether later conversations or commits may have settled what it was asking or doing.
    last_request: Quotation | None
    last_word: Quotation | None
    last_action: NumberedMessage | None
    ends_with: Ending
    # The rest is the record of the latest conversation, which only JSON gives.
    requests: list[NumberedMessage]  # The last few prompts between the goal and the final turns.
    plan: list[str]
    unchecked_files: list[str]  # Those that were edited after the last command.
    commands: list[DigestCommand]
    final_turns: list[NumberedMessage]


def build_digest(archive: Archive, conversation: ConversationInfo) -> Digest:
    reader = WorkReader(archive)
    members = archive.conversations(limit=_MAX_THREAD, also=in_thread(conversation)) or [conversation]
    works = [reader.read(each) for each in reversed(members)]
    latest, exchanges = works[-1], _exchanges(works)
    last = latest.last_exchange
    lasting, calls = lasting_work(exchanges), last_commands(latest)
    goals = find_goals(exchanges)
    goal = next(iter(goals), None)
    made = [git_work(work.with_output(is_git_call), work.conversation.folder.path) for work in works]
    commits = list({each.subject or each.hash: each for work in made for each in work.commits}.values())
    files = list(dict.fromkeys(path for work in reversed(works) for path in work.project_files))
    successors = [each.conversation for each in reader.successors(latest) if each not in works]
    checkout, todos = reader.checkout(latest.conversation), todos_of(reader, members)
    git = checkout.state(latest.conversation, files) if checkout else None
    oldest_first = sorted(todos, key=lambda todo: todo.conversation.ended or 0)
    is_asking = any(todo.kind == "question" and not todo.done for todo in todos)
    has_moved_on = bool(successors or (git and git.commits)) and not is_asking
    # What earlier conversations did for another goal may have been dropped with it.
    since = (goal.conversation.ended or 0) if goal else 0
    current = [each for each in members if each == conversation or (each.ended or 0) >= since]
    final_turns = _final_turns(latest, goal)
    return Digest(
        conversation=conversation,
        neighbours=archive.thread_neighbours(conversation),
        latest=latest.conversation,
        successors=[each for each in successors if each.branch == own_branch(latest.conversation)],
        goal=goal,
        earlier_goal=_earlier_goal(reader.read(conversation), goal),
        later_goals=goals[1:],
        summary=_summary(works),
        summary_is_current=_ends_with_summary(latest),
        steps=_ticked_steps([each for each in oldest_first if each.conversation in current], exchanges),
        reports=_reports([each for each in lasting if each is not last and each.work.conversation in current], commits),
        commits=commits,
        pull_requests=list({each.url: each for work in made for each in work.pull_requests}.values()),
        tickets=[each for work in works for each in work.tickets],
        todos=todos,
        vetoes=list({each.text: each for each in find_vetoes(exchanges)}.values()),
        files=list(dict.fromkeys(path for work in reversed(works) for path in _last_edits(work))),
        tests=last_tests(works),
        git=_masked(archive, git),
        uncommitted=uncommitted_files(latest.conversation.folder, files),
        has_moved_on=has_moved_on,
        last_request=quote_prompt(last, last.prompt) if last and last.prompt else None,
        last_word=last_word(last, has_moved_on) if last else None,
        last_action=_last_action(last),
        ends_with=_ending(last),
        requests=[each for each in _requests(latest, goal) if each not in final_turns][-_MAX_REQUESTS:],
        plan=plan(latest.messages).lines,
        unchecked_files=[path for path, at in _last_edits(latest).items() if calls and at > calls[-1].position],
        commands=[describe_command(latest, call) for call in calls],
        final_turns=final_turns,
    )


def _exchanges(works: Sequence[Work]) -> list[Exchange]:
    """The thread's exchanges in order. Of one that a fork copied, the fork's copy stays."""
    found: dict[object, Exchange] = {}
    for exchange in (each for work in works for each in work.exchanges if not each.is_for_the_app):
        prompt = exchange.prompt
        found[(prompt.time, prompt.text) if prompt and prompt.time else exchange] = exchange
    return list(found.values())


def _ticked_steps(todos: Sequence[Todo], exchanges: Sequence[Exchange]) -> list[Todo]:
    """A list doesn't say which step the user then had undone, so all from before such a request are left out."""
    undoing = filter(asks_to_undo, exchanges)
    undone_at = {each.work.conversation.id: each.prompt.position for each in undoing if each.prompt}
    ticked = (each for each in todos if each.done and each.from_plan)
    return [each for each in ticked if each.message.position > undone_at.get(each.conversation.id, -1)]


def _reports(lasting: Sequence[Exchange], commits: Sequence[Commit]) -> list[Quotation]:
    """A commit's subject says the same in fewer words."""
    committed = {id(each.message) for each in commits}
    uncommitted = [each for each in lasting if committed.isdisjoint(map(id, each.steps))]
    largest = max(uncommitted, key=lambda each: sum(map(is_edit, each.steps)), default=None)
    return list(filter(None, map(work_report, sorted(uncommitted, key=lambda each: each is largest))))


def _summary(works: Sequence[Work]) -> Quotation | None:
    for work in reversed(works):
        if summary := next((each for each in reversed(work.messages) if each.kind == "summary"), None):
            is_current = work is works[-1] and _ends_with_summary(work)
            text = summary_proper(summary.text) if is_current else lasting_part(summary)
            return Quotation(work.conversation, summary, text)
    return None


def _ends_with_summary(work: Work) -> bool:
    last = next((each for each in reversed(work.messages) if each.kind == "summary" or each.role != "user"), None)
    return last is not None and last.kind == "summary"


def _earlier_goal(asked_for: Work, goal: Quotation | None) -> Quotation | None:
    is_replaced = goal and (goal.conversation.ended or 0) > (asked_for.conversation.ended or 0)
    own = next(iter(find_goals(_exchanges([asked_for]))), None) if is_replaced else None
    return own if own and goal and own.text != goal.text else None


def _masked(archive: Archive, git: GitState | None) -> GitState | None:
    if git is None:
        return None
    commits = [replace(each, subject=archive.mask(each.subject)) for each in git.commits]
    return replace(git, branch=archive.mask(git.branch), commits=commits)


def _ending(last: Exchange | None) -> Ending:
    if last is None or not any(step.kind != "summary" for step in last.steps):
        return "request"
    return "answer" if last.reply else "tool_call"


def _last_action(last: Exchange | None) -> NumberedMessage | None:
    """The plan that it ended by proposing, or else its last edit or command, if that failed or nothing came after."""
    steps = [step for step in last.steps if not step.aside] if last else []
    if steps and proposed_plan(steps[-1]):
        return steps[-1]
    for step in reversed(steps):
        if last and step.tool and (step.tool.writes or not is_read_only(step.tool.command)):
            return step if step.tool.outcome == "failed" or not last.reply else None
    return None


def _requests(work: Work, goal: Quotation | None) -> list[NumberedMessage]:
    prompts = (each.prompt for each in work.exchanges if each.prompt and not (goal and each.prompt is goal.message))
    return [each for each in prompts if not _SMALL_TALK.fullmatch(each.text[:80])]


def _final_turns(work: Work, goal: Quotation | None) -> list[NumberedMessage]:
    """The last few messages, always including the last request, however many replies followed it."""
    last = [message for message in work.messages if message.is_dialogue][-_MAX_FINAL_TURNS:]
    if (requests := _requests(work, goal)) and requests[-1] not in last:
        last = [requests[-1], *last[1:]]
    return [message for message in last if not (goal and message is goal.message)]


def _last_edits(work: Work) -> dict[str, int]:
    """Map each changed file, from the conversation's folder, to the position of its last edit, latest first."""
    folder, positions = canonical(work.conversation.folder.path), dict[str, int]()
    for message in reversed(work.messages):
        for path in edited_paths(message, folder):
            positions.setdefault(relative_path(path, folder), message.position)
    return positions
