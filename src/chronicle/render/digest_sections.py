"""The sections of a digest. Each fits itself into a number of bytes by leaving out whole sentences and items."""

import re
from collections.abc import Callable
from typing import NamedTuple

from chronicle.activity.plans import proposed_plan
from chronicle.activity.writing import is_document
from chronicle.handoff.checks import DigestCommand
from chronicle.handoff.digest import Digest
from chronicle.handoff.quoting import Quotation
from chronicle.handoff.turns import DigestTurn
from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.paths import basename, is_absolute
from chronicle.render.fitting import first_lines, fitting, last_lines, path_list
from chronicle.render.report import item_text
from chronicle.render.text import byte_size, clip, escape_history, fold_code, one_line, pluralize
from chronicle.text.dates import local_day
from chronicle.text.excerpts import GAP, opening, sentences
from chronicle.text.titles import plan_heading

# The most that each kind of quotation usually gets.
_GOAL_BYTES = 600
_REQUEST_BYTES = 280
_SUMMARY_BYTES = 700
_REPORT_BYTES = 400
_VETO_BYTES = 300
_LAST_REQUEST_BYTES = 450
_OUTCOME_BYTES = 170
_LIST_BYTES = 800
_REMARK_BYTES = 450
_LAST_WORD_BYTES = 1600
_CLOSING_BYTES = 400
_FILES_BYTES = 400
_MIN_CLIPPED_BYTES = 40

_MAX_ABOUT_CHARS = 350
_MAX_REPORTS = 4
_MAX_ITEMS = 7
_MAX_LATER_COMMITS = 2
_CLOSING_LINES = 6
_OFFERS = re.compile(r"\W*(?:would you like|(?:do you )?want me|should I|shall I)\b", re.IGNORECASE)
_OUTCOME_SCALES = (10, 4, 2, 1)  # Outcomes are longer if every turn still fits.
_RECENT_TURNS = 3  # Their outcomes get at least twice the room.
_TURNS_HEADING = "The turns before the last, in order (a later one overrules an earlier):"
_SEE_ABOVE = "(quoted above)"
_OUTCOMES = {"ok": "ok", "failed": "FAILED", "declined": "declined", "unknown": "outcome unknown"}


class DigestSection(NamedTuple):
    heading: str
    weight: float
    render: Callable[[int], str]  # Takes a budget in bytes.


class DigestSections:
    def __init__(self, digest: Digest) -> None:
        self._digest = digest

    def overview(self) -> list[DigestSection]:
        has_developed = self._digest.earlier_goal or self._digest.later_goals
        return [
            DigestSection("Goal, as it developed:" if has_developed else "Goal:", 7, self._goals),
            DigestSection("From the last compaction's summary:", 1.5, self._summary),
            DigestSection("Done, as reported at the time:", 5, self._done),
            DigestSection("Commits, pull requests and tickets:", 2, self._made),
            DigestSection("Open:", 4, self._open),
            DigestSection("Not ticked when it stopped, but perhaps done since:", 3, self._unticked),
            DigestSection("Ruled out or refused by the user:", 4, self._vetoes),
            DigestSection("Files edited:", 1, self._files),
            DigestSection("Last test run:", 4, self._tests),
        ]

    def ending(self) -> list[DigestSection]:
        return [
            DigestSection("Where it stopped:", 10, self._ending),
            DigestSection("Since then, in Git:", 3.5, self._git),
        ]

    def turns(self, budget: int, overview: str) -> str:
        """As many of the latest turns as fit, without repeating what the overview quotes."""
        turns = self._digest.turns[::-1]
        for scale in _OUTCOME_SCALES:
            quoted = [self._turn(each, max(scale, 1 + (at < _RECENT_TURNS)), overview) for at, each in enumerate(turns)]
            if len(shown := fitting(quoted, budget - byte_size(_TURNS_HEADING) - 1)) == len(turns):
                break
        while shown and all(line.endswith(_SEE_ABOVE) or line in overview for line in shown[-1].split("\n")):
            shown.pop()
        return "\n".join([_TURNS_HEADING, *reversed(shown)]) if shown else ""

    def _turn(self, turn: DigestTurn, scale: int, overview: str) -> str:
        outcome_bytes = _LIST_BYTES if turn.outcome and turn.outcome.is_list else _OUTCOME_BYTES * scale
        request = self._quotation(turn.request, _LAST_REQUEST_BYTES, 3 * _LAST_REQUEST_BYTES)
        outcome = self._quotation(turn.outcome, outcome_bytes, 3 * outcome_bytes)
        asker = self._speaker(turn.request)
        is_quoted = request.removesuffix(GAP).rstrip() in overview or (turn.request.is_plan and asker in overview)
        if not request or (is_quoted and byte_size(request) > _OUTCOME_BYTES):
            request = asker + (_SEE_ABOVE if request else GAP)
        if turn.outcome and f"\n{self._label(turn.outcome.conversation, turn.outcome.message)} A" in overview:
            outcome = self._speaker(turn.outcome) + _SEE_ABOVE
        if turn.is_choice_next and turn.outcome and not turn.outcome.is_list:
            closing = _closing(turn.outcome.message.text)
            outcome += f"\n{closing}" if outcome and closing.partition("\n")[0] not in outcome else ""
        return "\n".join(filter(None, (request, outcome, *_edits_made(turn.unreported_files))))

    def _goals(self, budget: int) -> str:
        digest = self._digest
        least = byte_size(self._quotation(digest.goal, _REQUEST_BYTES, budget))  # The others mustn't crowd it out.
        later = fitting(
            self._quotations(digest.later_goals[::-1], _REQUEST_BYTES), min(budget * 3 // 5, budget - least)
        )
        room = budget - sum(byte_size(line) + 1 for line in later)
        earlier = self._quotation(digest.earlier_goal, _REQUEST_BYTES, min(budget // 3, room - least - 1))
        goal = self._quotation(digest.goal, _GOAL_BYTES, room - byte_size(earlier) - 1)
        return "\n".join(filter(None, [earlier, goal, *reversed(later)]))

    def _summary(self, budget: int) -> str:
        digest = self._digest
        if digest.summary_is_current:
            return self._quotation(digest.summary, budget, budget)
        # A plan says what was asked for as well as a summary does.
        return "" if digest.goal and digest.goal.is_plan else self._quotation(digest.summary, _SUMMARY_BYTES, budget)

    def _done(self, budget: int) -> str:
        steps = [f"[x] {escape_history(each.text)}" for each in self._digest.steps]
        ticked = last_lines(steps, budget // 2 if self._digest.reports else budget, _MAX_ITEMS)
        limit = _REPORT_BYTES * (2 if len(self._digest.reports) == 1 and not ticked else 1)
        reports = {self._quotation(each, limit, min(2 * limit, budget)): each for each in self._digest.reports}
        # Some agents repeat their summary of everything so far in each reply.
        distinct = {line.rpartition("\n")[2]: line for line in reports if line}.values()
        shown = fitting(list(distinct)[:_MAX_REPORTS], budget - byte_size(ticked) - 1)
        shown.sort(key=lambda line: (reports[line].conversation.ended or 0, reports[line].message.position))
        return "\n".join(filter(None, [ticked, *shown]))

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
            f"[ ] {escape_history(item_text(each.text, 450))} {self._label(each.conversation, each.message)}"
            for each in todos
        ]
        return first_lines(lines, budget)

    def _unticked(self, budget: int) -> str:
        return first_lines([escape_history(step.line) for step in self._digest.unticked], budget)

    def _vetoes(self, budget: int) -> str:
        return last_lines(self._quotations(self._digest.vetoes, _VETO_BYTES), budget, _MAX_ITEMS)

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
        digest, last_word = self._digest, self._digest.last_word
        is_test_run = digest.tests and digest.last_action is digest.tests.runs[-1].call
        actions = [self._action(digest.last_action)] if digest.last_action and not is_test_run else []
        action = "\n".join(fitting([*actions, *_edits_made(digest.unreported_files), *self._loose_ends()], budget // 2))
        budget -= byte_size(action) + 2
        is_goal = digest.goal and digest.last_request and digest.goal.message is digest.last_request.message
        share = budget * 2 // 5 if last_word else budget
        request = "" if is_goal else self._quotation(digest.last_request, _LAST_REQUEST_BYTES, share)
        budget -= byte_size(request)
        reply = self._quotation(last_word, _LAST_WORD_BYTES, budget)
        if last_word and reply.endswith(GAP) and (closing := _closing(last_word.text)):
            shorter = self._quotation(last_word, _LAST_WORD_BYTES - byte_size(closing), budget - byte_size(closing) - 1)
            reply = f"{shorter}\n{closing}" if shorter and closing.partition("\n")[0] not in shorter else reply
        remarks = fitting(self._quotations(digest.remarks, _REMARK_BYTES), budget - byte_size(reply) - 1)
        return "\n".join(filter(None, (request, *remarks, reply, action)))

    def _loose_ends(self) -> list[str]:
        """What was under way or being asked, where later work makes it unsafe to call that open."""
        digest = self._digest
        is_asking = digest.last_word and "?" in _closing(digest.last_word.text)
        is_unsettled = is_asking or (digest.ends_with != "answer" and not self._ends_with_commit)
        return ["Work went on after this point, so it may be settled."] if digest.has_moved_on and is_unsettled else []

    @property
    def _ends_with_commit(self) -> bool:
        return any(each.message is self._digest.last_action for each in self._digest.commits)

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
        return f"{self._label(run.conversation, run.call)} {command}" + (output and f"\n  {output}")

    def _action(self, call: NumberedMessage) -> str:
        tool, label = call.tool, self._label(self._digest.latest, call)
        assert tool, "an action is a tool call"
        if plan := proposed_plan(call):
            verdict = {"ok": "approved", "declined": "not approved"}.get(tool.outcome, "unanswered")
            return f"{label} Proposed plan, {verdict}: {one_line(plan_heading(plan), 200)}"
        if made := [each for each in self._digest.commits if each.message is call]:
            return f"{label} Last action: made commit {made[-1].hash}".rstrip()
        what = f"edit to {basename(tool.writes[0])}" if tool.writes else f"$ {tool.command}"
        return f"{label} Last action ({_OUTCOMES[tool.outcome].lower()}): {one_line(what, 160)}"

    def _quotations(self, quotations: list[Quotation], limit: int) -> list[str]:
        return list(filter(None, (self._quotation(each, limit, 3 * limit) for each in quotations)))

    def _quotation(self, quotation: Quotation | None, limit: int, budget: int) -> str:
        """Keep to the limit unless little of the text then fits, and to the budget in any case."""
        if quotation is None:
            return ""
        label, text = self._speaker(quotation), quotation.text
        room = budget - byte_size(label)
        shown = _excerpt(text, min(limit, room))
        if byte_size(shown) < limit // 3:
            shown = _excerpt(text, min(2 * limit, room))
        if not shown and room >= _MIN_CLIPPED_BYTES and not _excerpt(text, 2 * _GOAL_BYTES):
            shown = one_line(text, min(limit, room))  # It has no sentences to keep whole, as a pasted log hasn't.
        return label + shown if shown else ""

    def _speaker(self, quotation: Quotation) -> str:
        message = quotation.message
        speaker = {"text": "U" if message.role == "user" else "A", "summary": "Summary"}.get(message.kind, "Agreed")
        about = f" ({escape_history(quotation.about)})" if 0 < len(quotation.about) < _MAX_ABOUT_CHARS else ""
        return f"{self._label(quotation.conversation, message)} {speaker}{about}: "

    def _label(self, conversation: ConversationInfo, message: NumberedMessage) -> str:
        is_own = conversation.id == self._digest.conversation.id
        return f"[{message.number}]" if is_own else f"[{conversation.id} {message.number}]"


def _edits_made(files: list[str]) -> list[str]:
    return [f"That turn edited {path_list(files, 140)}, and has no closing reply."] if files else []


def _excerpt(text: str, max_bytes: int) -> str:
    text = escape_history(text)
    return opening(text if byte_size(text) <= max_bytes else fold_code(text), max_bytes)


def _closing(reply: str) -> str:
    """The end of a reply, if that is prose. A conclusion or a question comes there."""
    lines = [line.strip() for line in escape_history(fold_code(reply)).split("\n") if line.strip()]
    # A question may be followed by its options or a last comment.
    asked = [at for at, line in enumerate(lines) if line.rstrip("*").endswith(("?", "？")) or _OFFERS.match(line)]
    for at in asked[-_CLOSING_LINES:]:
        if at >= len(lines) - _CLOSING_LINES and byte_size(rest := "\n".join(lines[at:])) <= _CLOSING_BYTES:
            return rest
    line = lines[-1] if lines else ""
    if not (line.lstrip("*")[:1].isalpha() and line.rstrip("*").endswith((".", "?", "!", "。", "？"))):
        return ""
    return next((each for each in (line, sentences(line)[-1]) if byte_size(each) <= _CLOSING_BYTES), "")
