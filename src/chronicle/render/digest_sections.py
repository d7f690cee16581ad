"""The sections of a digest. Each fits itself into a number of bytes by leaving out whole sentences and items."""

from collections.abc import Callable
from typing import NamedTuple

from chronicle.activity.writing import is_document
from chronicle.handoff.checks import DigestCommand
from chronicle.handoff.digest import Digest
from chronicle.handoff.quoting import Quotation
from chronicle.model import NumberedMessage
from chronicle.paths import basename, is_absolute
from chronicle.render.digest_quoting import Quoter, closing
from chronicle.render.digest_turns import TurnAccount, actions_line
from chronicle.render.fitting import first_lines, fitting, last_lines, path_list
from chronicle.render.report import item_text
from chronicle.render.text import allocate, clip, escape_history, one_line, pluralize
from chronicle.text.dates import local_day
from chronicle.text.encoding import byte_size

_SUMMARY_BYTES = 700
_VETO_BYTES = 300
_FILES_BYTES = 400
_MAX_ITEMS = 7
_MAX_LATER_COMMITS = 2
_OUTCOMES = {"ok": "ok", "failed": "FAILED", "declined": "declined", "unknown": "outcome unknown"}


class DigestSection(NamedTuple):
    heading: str
    weight: float
    render: Callable[[int], str]  # Takes a budget in bytes.


class DigestSections:
    def __init__(self, digest: Digest) -> None:
        self._digest, self._quoter = digest, Quoter(digest.conversation)

    def all(self) -> list[DigestSection]:
        digest = self._digest
        is_recent = self._ends_at_goal or all(each.is_quoted for each in digest.turns[-1:])
        is_only_goal = is_recent and not (digest.earlier_goal or digest.later_goals)
        turns = TurnAccount(digest.turns, self._quoter)
        return [
            DigestSection("Goal:" if is_only_goal else "Starting point (later requests are below):", 4.5, self._goal),
            DigestSection(
                "From the last compaction's summary:", 4 if digest.summary_is_current else 1.5, self._summary
            ),
            DigestSection("Steps done:", 2, self._steps),
            DigestSection("Commits, pull requests and tickets:", 3, self._made),
            DigestSection("Open:", 5, self._open),
            DigestSection("Not ticked when it stopped, but perhaps done since:", 3, self._unticked),
            DigestSection("Ruled out or refused by the user:", 5, self._vetoes),
            DigestSection("Files edited:", 1.5, self._files),
            DigestSection("Last test run:", 5, self._tests),
            DigestSection("Asked and done, in order (a later turn overrules an earlier):", 17, turns.render),
            DigestSection("Where it stopped:", 11, self._ending),
            DigestSection("Since then, in Git:", 4, self._git),
        ]

    def _goal(self, budget: int) -> str:
        digest, quote = self._digest, self._quoter.quote
        earlier = quote(digest.earlier_goal, budget // 3, budget // 2)
        return "\n".join(filter(None, [earlier, quote(digest.goal, budget, budget - byte_size(earlier) - 1)]))

    def _summary(self, budget: int) -> str:
        digest = self._digest
        if digest.summary_is_current:
            return self._quoter.quote(digest.summary, budget, budget)
        # A plan says what was asked for as well as a summary does.
        return "" if digest.goal and digest.goal.is_plan else self._quoter.quote(digest.summary, _SUMMARY_BYTES, budget)

    def _steps(self, budget: int) -> str:
        return last_lines([f"[x] {escape_history(each.text)}" for each in self._digest.steps], budget, _MAX_ITEMS)

    def _made(self, budget: int) -> str:
        digest = self._digest
        closed = {each.key for each in digest.tickets if not each.title}
        listed_as_open = [each.message for each in digest.todos if not each.done]
        lines = [
            *(f"{each.hash} {each.subject}" for each in digest.commits),
            *(f"{each.url} {each.title}" for each in digest.pull_requests),
            *(
                f"Filed {each.key or 'a ticket'}{', and closed it' if each.key in closed else ''}: {each.title}"
                for each in digest.tickets
                if each.title and each.message not in listed_as_open
            ),
        ]
        return last_lines([one_line(line, 250) for line in lines], budget, _MAX_ITEMS)

    def _open(self, budget: int) -> str:
        # An open question is not repeated here, since the last reply has it.
        todos = [each for each in self._digest.todos if not each.done and each.kind != "question"]
        todos.sort(key=lambda each: not each.from_plan)
        lines = [
            f"[ ] {escape_history(item_text(each.text, 450))} {self._quoter.label(each.conversation, each.message)}"
            for each in todos
        ]
        return first_lines(lines, budget)

    def _unticked(self, budget: int) -> str:
        return first_lines([escape_history(step.line) for step in self._digest.unticked], budget)

    def _vetoes(self, budget: int) -> str:
        quoted = (self._quoter.quote(each, _VETO_BYTES, 3 * _VETO_BYTES) for each in self._digest.vetoes)
        return last_lines(list(filter(None, quoted)), budget, _MAX_ITEMS)

    def _files(self, budget: int) -> str:
        return path_list(sorted(self._digest.files, key=is_absolute), min(budget, _FILES_BYTES))

    def _tests(self, budget: int) -> str:
        if (tests := self._digest.tests) is None:
            return ""
        lines = list(map(self._command, tests.runs))
        if tests.runs[0].outcome == "failed" and any(run.outcome == "ok" for run in tests.runs):
            lines[0] += "\n  That command was not seen to pass afterwards."
        lines[-1] += f"\nEdited after it: {path_list(tests.edited_since, 140)}" if tests.edited_since else ""
        return last_lines(lines, budget, len(lines)) or clip(lines[-1], budget)

    def _ending(self, budget: int) -> str:
        digest, quote = self._digest, self._quoter.quote
        is_test_run = digest.tests and digest.last_call is digest.tests.runs[-1].call
        calls = [self._call(digest.last_call)] if digest.last_call and not is_test_run else []
        lines = filter(None, [actions_line(digest.last_actions), *calls, *self._loose_ends()])
        actions = "\n".join(fitting(list(lines), budget // 2))
        budget -= byte_size(actions) + 4
        plan = digest.last_actions.plan if digest.last_actions else None
        said = [each for each in (digest.remark, plan, digest.last_word) if each]
        sizes = [byte_size(quote(each, budget, budget)) for each in said]
        share = max(budget * 2 // 5, budget - sum(sizes))
        request = "" if self._ends_at_goal else quote(digest.last_request, max(budget // 4, budget - sum(sizes)), share)
        weights = [1 if each is digest.remark else 3 for each in said]
        shares = allocate(sizes, weights, budget - byte_size(request))
        return "\n".join(filter(None, (request, *map(self._with_question, said, shares), actions)))

    def _with_question(self, quotation: Quotation, budget: int) -> str:
        if quotation is self._digest.last_word:
            return self._quoter.quote_with_closing(quotation, budget)
        return self._quoter.quote(quotation, budget, budget)

    def _loose_ends(self) -> list[str]:
        """What was under way or being asked, where later work makes it unsafe to call that open."""
        digest = self._digest
        is_asking = digest.last_word and "?" in closing(digest.last_word.text)
        is_unsettled = is_asking or (digest.ends_with != "answer" and not self._ends_with_commit)
        return ["Work went on after this point, so it may be settled."] if digest.has_moved_on and is_unsettled else []

    @property
    def _ends_at_goal(self) -> bool:
        goal, request = self._digest.goal, self._digest.last_request
        return goal is not None and request is not None and goal.message is request.message

    @property
    def _ends_with_commit(self) -> bool:
        return any(each.message is self._digest.last_call for each in self._digest.commits)

    def _git(self, budget: int) -> str:
        digest, git = self._digest, self._digest.git
        if git is None:
            return ""
        branch, absent = one_line(git.branch, 60), [path for path in git.absent if not is_document(path)]
        lines = [f"Its branch is merged into {branch}."] if git.is_merged else []
        lines += [f"Not committed: {path_list(digest.uncommitted, 140)}"] if digest.uncommitted else []
        lines += [f"Not on disk, and never committed to {branch}: {path_list(absent, 140)}"] if absent else []
        count = pluralize(len(git.commits), "later commit") if git.commits else "No later commit"
        changed = f"{count} on {branch} changed {'its files' if digest.has_edits else 'files that it read'}"
        first = (f"{each.hash} {local_day(each.time)} {each.subject}" for each in git.commits[:_MAX_LATER_COMMITS])
        room = budget - byte_size("\n".join([*lines, f"{changed}, starting with:\n"]))
        shown = fitting([one_line(line, 200) for line in first], room)
        ending = "." if not shown else ":" if len(shown) == len(git.commits) else ", starting with:"
        return "\n".join(fitting([*lines, changed + ending, *shown], budget))

    def _command(self, run: DigestCommand) -> str:
        folder = f" (in {one_line(run.folder, 60)})" if run.folder else ""
        output = " | ".join(one_line(line, 100 if run.outcome == "ok" else 160) for line in run.key_lines)
        command = f"{_OUTCOMES[run.outcome]}: $ {one_line(run.command, 160)}{folder}"
        return f"{self._quoter.label(run.conversation, run.call)} {command}" + (output and f"\n  {output}")

    def _call(self, call: NumberedMessage) -> str:
        tool, label = call.tool, self._quoter.label(self._digest.latest, call)
        assert tool, "it is a tool call"
        is_told = self._ends_with_commit or (tool.writes and tool.outcome == "ok")
        what = f"edit to {basename(tool.writes[0])}" if tool.writes else f"$ {tool.command}"
        return "" if is_told else f"{label} Last action ({_OUTCOMES[tool.outcome].lower()}): {one_line(what, 160)}"
