"""The digest: where some work stands now, for another agent to continue it. It covers the conversation's thread."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from chronicle.activity.git import Commit, PullRequest, git_work, is_git_call
from chronicle.activity.plans import PlanStep, plan
from chronicle.activity.shell import is_read_only
from chronicle.activity.tickets import Ticket
from chronicle.archive.reading import Archive
from chronicle.archive.sequels import in_thread
from chronicle.handoff.checks import LastTests, last_tests
from chronicle.handoff.goals import find_goals, opening_request
from chronicle.handoff.quoting import Quotation, quote_prompt
from chronicle.handoff.record import ConversationRecord, Ending, ending, last_summary, record_of
from chronicle.handoff.reports import last_word, lasting_part, lasting_work, long_remark, work_report
from chronicle.handoff.turns import DigestTurn, TurnActions, earlier_turns, turn_actions
from chronicle.handoff.vetoes import find_vetoes
from chronicle.model import ConversationInfo, NumberedMessage, ThreadNeighbours
from chronicle.progress import cues
from chronicle.progress.checkout import GitState
from chronicle.progress.todos import Todo, todos_of
from chronicle.progress.undoing import asks_to_undo, kept_commits
from chronicle.progress.work import Exchange, Work, WorkReader, exchanges_after, joined_exchanges, own_branch
from chronicle.text.english import key_terms, term_overlap, without_verbs
from chronicle.text.excerpts import summary_proper

_MAX_THREAD = 6
_COMMIT_OVERLAP = 0.75  # Between a step and the subject of a commit that did it.
_MAX_JOBS_SINCE_PLAN = 2  # After more requests that brought edits, the agent has stopped keeping its list.


class Digest(Struct, frozen=True, kw_only=True):
    conversation: ConversationInfo  # The one that was asked for.
    record: ConversationRecord  # Of that conversation alone. The rest is about its thread.
    neighbours: ThreadNeighbours
    latest: ConversationInfo  # The last of its thread, where the work stopped.
    successors: list[ConversationInfo]  # Later ones outside the thread that made edits on its branch.
    goal: Quotation | None
    earlier_goal: Quotation | None  # What the conversation began with, if a plan or a later conversation set the goal.
    later_goals: list[Quotation]  # The requests for changes that followed it, apart from those that were undone.
    summary: Quotation | None  # From the last compaction. Unless it is current, only what had been asked for.
    summary_is_current: bool  # Whether the agent did nothing after it.
    steps: list[Todo]  # Those that the agent ticked off.
    unticked: list[PlanStep]  # Those of its last list that are not known to be either open or done.
    reports: list[Quotation]  # On the work that lasted and was not committed at once, the largest piece first.
    commits: list[Commit]
    pull_requests: list[PullRequest]
    tickets: list[Ticket]  # Each filing and closing.
    todos: list[Todo]
    vetoes: list[Quotation]
    files: list[str]  # From the repository's root, the most recently edited first.
    has_edits: bool  # To the project. Without any, `git` is about the files that it read.
    tests: LastTests | None
    git: GitState | None
    uncommitted: list[str]
    has_moved_on: bool  # Whether later conversations or commits may have settled what it was asking or doing.
    turns: list[DigestTurn]  # Those before the last, in order.
    last_request: Quotation | None
    remark: Quotation | None  # What the agent explained in the last turn, before its last word.
    last_actions: TurnActions | None
    last_word: Quotation | None
    last_call: NumberedMessage | None
    ends_with: Ending


def build_digest(archive: Archive, conversation: ConversationInfo) -> Digest:
    reader = WorkReader(archive)
    # A private conversation can be restored for its own app. The rest of its thread would then stand in for it.
    is_visible = bool(archive.by_row([conversation.row]))
    members = archive.conversations(limit=_MAX_THREAD, also=in_thread(conversation)) if is_visible else [conversation]
    members = [each for each in members if not reader.read(each).is_unused] or members
    works = [reader.read(each) for each in reversed(members)]
    latest, exchanges = works[-1], joined_exchanges(works)
    last, goals, todos = latest.last_exchange, find_goals(exchanges), todos_of(reader, members)
    goal = next(iter(goals), None)
    made = [git_work(work.with_output(is_git_call), work.conversation.folder.path) for work in works]
    kept = (each for work, own in zip(works, made, strict=True) for each in kept_commits(own.commits, work.messages))
    commits = list({each.subject or each.hash: each for each in kept}.values())
    files = list(dict.fromkeys(path for work in reversed(works) for path in work.project_files))
    checkout = reader.checkout(latest.conversation)
    # Where nothing was edited, commits to the files that it read may have settled its question.
    state = checkout.state(latest.conversation, files or latest.files_seen) if checkout else None
    git = _for_display(archive, state if files or not state else replace(state, absent=[]), commits)
    successors = [each.conversation for each in reader.successors(latest) if each not in works]
    has_moved_on = bool(successors or (git and git.commits))
    # What earlier conversations did for another goal may have been dropped with it.
    since = (goal.conversation.ended or 0) if goal else 0
    current = [each for each in members if each == conversation or (each.ended or 0) >= since]
    lasting = _uncommitted([each for each in lasting_work(exchanges) if each.work.conversation in current], commits)
    earlier_goal = _earlier_goal(reader.read(conversation), goal)
    return Digest(
        conversation=conversation,
        record=record_of(reader.read(conversation)),
        neighbours=archive.thread_neighbours(conversation),
        latest=latest.conversation,
        successors=[each for each in successors if each.branch == own_branch(latest.conversation)],
        goal=goal,
        earlier_goal=earlier_goal,
        later_goals=goals[1:],
        summary=_summary(works),
        summary_is_current=_ends_with_summary(latest),
        steps=_ticked_steps([each for each in todos if each.conversation in current], exchanges),
        unticked=_unticked_steps(latest, todos, git),
        reports=list(filter(None, (work_report(each) for each in lasting if each is not last))),
        commits=commits,
        pull_requests=list({each.url: each for work in made for each in work.pull_requests}.values()),
        tickets=[each for work in works for each in work.tickets],
        todos=todos,
        vetoes=list({each.text: each for each in find_vetoes(exchanges)}.values()),
        files=files or list(latest.last_edits),
        has_edits=bool(files),
        tests=last_tests(works),
        git=git,
        uncommitted=checkout.uncommitted(latest.conversation.folder, files) if checkout else [],
        has_moved_on=has_moved_on,
        turns=earlier_turns(exchanges, [earlier_goal, goal], goals[1:], lasting, commits),
        last_request=quote_prompt(last, last.prompt) if last and last.prompt else None,
        remark=long_remark(last) if last else None,
        last_actions=turn_actions(last, commits) if last else None,
        last_word=last_word(last, has_moved_on) if last else None,
        last_call=_last_call(last),
        ends_with=ending(last),
    )


def _ticked_steps(todos: Sequence[Todo], exchanges: Sequence[Exchange]) -> list[Todo]:
    """A list doesn't say which step the user then had undone, so all from before such a request are left out."""
    undoing = filter(asks_to_undo, exchanges)
    undone_at = {each.work.conversation.id: each.prompt.position for each in undoing if each.prompt}
    ticked = sorted(
        (each for each in todos if each.done and each.from_plan), key=lambda each: each.conversation.ended or 0
    )
    return [each for each in ticked if each.message.position > undone_at.get(each.conversation.id, -1)]


def _unticked_steps(work: Work, todos: Sequence[Todo], git: GitState | None) -> list[PlanStep]:
    """None if the agent was on its last step, said that all was done, or went on to much else."""
    agent_plan = plan(work.messages)
    steps = [step for step in agent_plan.steps if step.is_open]
    if agent_plan.last_call is None or all(step.state == "active" for step in steps):
        return []
    jobs = [each for each in exchanges_after(agent_plan.last_call, work, []) if each.has_edits]
    is_finished = any(cues.ALL_DONE.match(each.wording) for job in jobs[:1] for each in job.reply_statements)
    if is_finished or sum(each.prompt is not None for each in jobs) > _MAX_JOBS_SINCE_PLAN:
        return []
    known = {each.text for each in todos}
    committed = [key_terms(each.subject) for each in git.commits] if git else []
    return [
        step
        for step in steps
        if step.text not in known
        and all(term_overlap(without_verbs(key_terms(step.text)), each) < _COMMIT_OVERLAP for each in committed)
    ]


def _uncommitted(lasting: Sequence[Exchange], commits: Sequence[Commit]) -> list[Exchange]:
    """The work that was not committed at once. A commit's subject says what a report would, in fewer words."""
    committed = {id(each.message) for each in commits}
    return [each for each in lasting if committed.isdisjoint(map(id, each.steps))]


def _summary(works: Sequence[Work]) -> Quotation | None:
    for work in reversed(works):
        if summary := last_summary(work):
            is_current = work is works[-1] and _ends_with_summary(work)
            text = summary_proper(summary.text) if is_current else lasting_part(summary)
            return Quotation(work.conversation, summary, text) if text else None
    return None


def _ends_with_summary(work: Work) -> bool:
    last = next((each for each in reversed(work.messages) if each.kind == "summary" or each.role != "user"), None)
    return last is not None and last.kind == "summary"


def _earlier_goal(asked_for: Work, goal: Quotation | None) -> Quotation | None:
    is_replaced = goal and (goal.is_plan or (goal.conversation.ended or 0) > (asked_for.conversation.ended or 0))
    _, own = (opening_request(joined_exchanges([asked_for])) if is_replaced else None) or (None, None)
    is_before = own and goal and (own.message.time or 0) <= (goal.message.time or 0) and own.text != goal.text
    return own if is_before else None


def _for_display(archive: Archive, git: GitState | None, own: Sequence[Commit]) -> GitState | None:
    """Mask it, and drop the conversation's own commits, which may have been made again under other hashes."""
    if git is None:
        return None
    commits = (replace(each, subject=archive.mask(each.subject)) for each in git.commits)
    later = [each for each in commits if all(each.subject != commit.subject for commit in own)]
    return replace(git, branch=archive.mask(git.branch), commits=later)


def _last_call(last: Exchange | None) -> NumberedMessage | None:
    """Its last edit or command, if that failed or nothing came after."""
    steps = [step for step in last.steps if not step.aside] if last else []
    for step in reversed(steps):
        if last and step.tool and (step.tool.writes or not is_read_only(step.tool.command)):
            return step if step.tool.outcome == "failed" or not last.reply else None
    return None
