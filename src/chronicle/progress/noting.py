"""Finding where a conversation noted work to do. Whether the work is still open is for `todos` to say."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from chronicle.activity.edits import edits, is_edit, relative_path
from chronicle.activity.plans import AgentPlan, plan
from chronicle.activity.writing import is_document, written_text
from chronicle.model import NumberedMessage
from chronicle.paths import is_absolute
from chronicle.progress import cues
from chronicle.progress.numbers import numbered_choices
from chronicle.progress.work import Exchange, Work
from chronicle.text.english import key_terms, without_verbs
from chronicle.text.statements import Statement, statements
from chronicle.text.titles import carried_plan

TodoKind = Literal[
    "plan",  # A step in the agent's to-do tool.
    "next",  # What was to be done at once: an item of a checklist or of numbered requests, or a next step.
    "check",  # A command that an accepted plan says to run.
    "deferred",  # Work that someone put off in so many words.
    "question",  # A choice that the agent's last message put to the user.
    "ticket",  # A ticket that the agent filed.
    "comment",  # A TODO comment that the agent wrote into a file.
]

_MAX_TYPED_CHARS = 1500  # A longer prompt is mostly pasted: a log, a review or a plan.
_MAX_TEXT_CHARS = 400
_MIN_SUBJECT_TERMS = 2
_COMMENT = re.compile(r"(?:^|\s)(?://+|#+|/?\*+|--|<!--) *((?:TODO|FIXME)\b(?:\([^()]*\))?:? +(.{8,}?)) *(?:\*/|-->)?$")
_FOLLOW_UP_HINTS = ("ollow-up", "ollow up", "Future ", "Deferred")  # Most calls have none, and need not be parsed.
_TABLE_ROW = re.compile(r"^\|(.+)\|\s*$", re.MULTILINE)
_COMMAND = re.compile(r"(?:run:? )?`([a-z][\w./-]* [^`]+)`", re.IGNORECASE)
_OPTION = re.compile(r"^(?:#+ |\*\*)+(?:Option|Approach) \w+[:.] ([^*\n]+)", re.MULTILINE)
_TEMPLATE_BOX = re.compile(r"i(?: have|'ve| agree| am| read| searched)\b|my (?:code|changes?)\b|(?:bug fix|breaking)\b")


class NotedWork(Struct, frozen=True):
    kind: TodoKind
    message: NumberedMessage
    text: str
    subject: str = ""  # The part of the text that names the work, if not all of it does.
    key: str = ""  # A ticket's key, a check's command, or a comment's file.
    done: bool = False  # Whether it was ticked off.
    last_seen: NumberedMessage | None = None  # For a plan's step, the call that last updated the plan.
    is_waiting: bool = False  # For a plan's step: the agent ticks steps off, and had not begun another.


def noted_work(work: Work) -> list[NotedWork]:
    found = list(_plan_steps(plan(work.messages)))
    filed = [ticket for ticket in work.tickets if ticket.title]
    for ticket in filed:
        text = f"{ticket.title} (filed as {ticket.key or 'a ticket'})"
        found.append(NotedWork("ticket", ticket.message, text, ticket.title, ticket.key))
    found += _comments(work)
    last = work.last_exchange
    for before, exchange in zip([None, *work.exchanges], work.exchanges, strict=False):
        # A ticket says what was put off better than the talk around it.
        if not any(ticket.message in exchange.steps for ticket in filed):
            found += _in_prompt(exchange, before)
            found += _in_reply(exchange, exchange is last)
            found += _in_writing(exchange)
    found += _open_question(last) if last else ()
    return sorted(found, key=lambda each: each.message.position)


def _plan_steps(agent_plan: AgentPlan) -> Iterator[NotedWork]:
    states = {step.state for step in agent_plan.steps}
    is_waiting, last_seen = "done" in states and "active" not in states, agent_plan.last_call
    for step in agent_plan.steps:
        if step.state != "dropped":
            done = step.state == "done"
            yield NotedWork("plan", step.first_seen, step.text, done=done, last_seen=last_seen, is_waiting=is_waiting)


def _comments(work: Work) -> Iterator[NotedWork]:
    """The TODO comments that edits added to the project's code."""
    folder, found = work.conversation.folder, dict[tuple[str, str], NotedWork]()
    calls = (each for each in work.messages if is_edit(each) and ("TODO" in each.text or "FIXME" in each.text))
    for edit in edits(calls, folder.path):
        path = relative_path(edit.path, folder.root)
        for comment in filter(None, map(_COMMENT.search, edit.added)):
            if not is_absolute(path) and not is_document(path):
                item = NotedWork("comment", edit.message, f"{comment[1]} (in `{path}`)", comment[1], path)
                found.setdefault((path, comment[1]), item)
    return iter(found.values())


def _in_prompt(exchange: Exchange, before: Exchange | None) -> Iterator[NotedWork]:
    work, prompt = exchange.work, exchange.prompt
    if prompt is None:
        return
    if carried_plan(prompt.text):
        yield from _checks(work.statements(prompt))
        return
    said = work.statements(prompt) if len(prompt.text) <= _MAX_TYPED_CHARS else []
    if not said and "[ ]" in prompt.text:
        said = [each for each in work.statements(prompt) if each.has_checkbox]
    for at, statement in enumerate(said):
        if listed := _listed(statement):
            yield listed
        elif statement.marker == "number" and not statement.nested and cues.IMPERATIVE.match(statement.wording):
            yield NotedWork("next", prompt, statement.text)
        elif _puts_off(statement):
            offered = [each for each in before.reply_statements[-1:] if each.is_question] if before else []
            yield from _deferral(statement, said[:at] or offered)


def _in_reply(exchange: Exchange, is_last: bool) -> Iterator[NotedWork]:
    if (reply := exchange.reply) is None:
        return
    said = exchange.reply_statements
    for at, statement in enumerate(said):
        is_option = statement.marker and said[-1].is_question
        is_handed_over = is_last and exchange.has_edits and cues.HANDED_OVER.match(statement.wording)
        if listed := _listed(statement):
            yield listed
        elif (_puts_off(statement) or is_handed_over) and not is_option:
            yield from _deferral(statement, said[:at])
        elif is_last and cues.NEXT_MOVE.match(statement.wording):
            yield NotedWork("next", reply, statement.text_after(cues.PREAMBLE))
    for row in _TABLE_ROW.findall(reply.text):
        first, *others = (cell.strip(" *") for cell in row.split("|"))
        status = others[-1] if others else ""
        subject = max((first, *others[:-1]), key=len)
        if cues.STATUS.match(status.lower().replace("*", "")) and len(key_terms(subject)) >= _MIN_SUBJECT_TERMS:
            yield NotedWork("deferred", reply, f"{subject}: {status}", subject)


def _in_writing(exchange: Exchange) -> Iterator[NotedWork]:
    """Follow-ups that the agent listed in a document, a commit message, a pull request or a reply to a review."""
    for call in exchange.steps:
        if call.tool and not call.tool.had_no_effect and any(word in call.text for word in _FOLLOW_UP_HINTS):
            said = statements(replace(call, text=written_text(call)))
            noted = filter(None, (_listed(each) for each in said if not each.has_checkbox))
            yield from (replace(each, message=call) for each in noted if each.kind == "deferred")


def _open_question(last: Exchange) -> Iterator[NotedWork]:
    """The question with which a conversation ended. It seldom names its subject, so the request comes with it."""
    question = next((each for each in reversed(last.reply_statements[-3:]) if each.is_question), None)
    if not (question and last.prompt and cues.CHOICE.search(question.wording)) or cues.ROUTINE.search(question.wording):
        return
    text = f"Unanswered: {question.text}"
    if "which" in question.wording and (options := _options(question, last.reply_statements)):
        text += f" {options}"
    elif choices := numbered_choices(question.text, last):
        text += f" {'; '.join(choices)}"
    asked = " ".join(each.text for each in last.work.statements(last.prompt))
    if not _has_subject(asked) or len(asked) > _MAX_TEXT_CHARS:
        asked = last.work.conversation.title
    if _has_subject(question.text[len("Would you like") :]) and not cues.POINTS_BACK.match(question.wording):
        yield NotedWork("question", question.message, text, question.text)
    else:
        yield NotedWork("question", question.message, f"{text} (on “{asked}”)", asked)


def _options(question: Statement, said: Sequence[Statement]) -> str:
    """The choices that a reply offers under headings such as "Option 1", or in a list just before its question."""
    before = reversed(said[: said.index(question)])
    listed = [each.text for each in takewhile(lambda each: each.marker == "number", before)][::-1]
    options = "; ".join(each.rstrip(".") for each in _OPTION.findall(question.message.text) or listed)
    return options if len(options) <= _MAX_TEXT_CHARS else ""


def _checks(said: Sequence[Statement]) -> Iterator[NotedWork]:
    for statement in said:
        command = _COMMAND.match(statement.text)
        if command and statement.marker and cues.CHECKS_HEADING.match(statement.heading):
            yield NotedWork("check", statement.message, f"Run `{command[1]}`, as the plan says to", key=command[1])


def _listed(statement: Statement) -> NotedWork | None:
    """The to-do in a statement that a checkbox, a label or its list's heading marks as one."""
    message, wording = statement.message, statement.wording
    if statement.has_checkbox:
        is_tick_mark = statement.marker == "done" and "[x]" not in message.text.lower()  # ✅ starts a report's lines.
        is_template = _TEMPLATE_BOX.match(wording) or re.search("template|test plan", statement.heading)
        if is_tick_mark or is_template or statement.marker == "dropped":
            return None
        return NotedWork("next", message, statement.text, done=statement.marker == "done")
    if statement.is_question or statement.nested or cues.NOT_WORTH_IT.search(wording):
        return None
    if label := cues.LABEL.match(wording):
        is_empty = cues.NOTHING_TO_DO.search(wording[label.end() :])
        return None if is_empty else NotedWork("deferred", message, statement.text[label.end() :])
    if not statement.marker or cues.NOTHING_TO_DO.search(wording) or cues.UNCOMMITTED.search(wording):
        return None
    if cues.LEFT_HEADING.search(statement.heading) or cues.STATUS.search(wording, 1):
        return NotedWork("deferred", message, statement.text.rstrip(":"))
    return NotedWork("next", message, statement.text) if cues.NEXT_HEADING.match(statement.heading) else None


def _puts_off(statement: Statement) -> bool:
    wording = statement.wording
    if wording.endswith(":") or statement.nested or (statement.is_question and "remind" not in wording):
        return False
    later = cues.LATER.search(wording)
    # In a request, a time after a colon or comma is part of what is asked for, and not when to do it.
    is_request = later and cues.IMPERATIVE.match(wording) and not re.search("[:,]", wording[10 : later.start()])
    is_put_off = is_request or cues.OBLIGATION.search(wording) or (later and cues.INTENTION.search(wording))
    exceptions = cues.NOTHING_TO_DO, cues.UNCOMMITTED, cues.NOT_WORTH_IT
    return bool(is_put_off) and not any(cue.search(wording) for cue in exceptions)


def _deferral(statement: Statement, before: Sequence[Statement]) -> Iterator[NotedWork]:
    """Yield the statement, with the one before it if that has its subject. With no subject, it is of no use."""
    text, subject = statement.text_after(cues.PREAMBLE).rstrip("?"), ""
    if cues.POINTS_BACK.match(statement.wording) or not _has_subject(text):
        # The sentence before it may point back too.
        named = (at for at in (1, 2) if len(before) >= at and not cues.POINTS_BACK.match(before[-at].wording))
        count = next(named, 0)
        if not count or not _has_subject(subject := " ".join(each.text for each in before[-count:])):
            return
        text = f"{subject} {statement.text}"
    if len(text) <= _MAX_TEXT_CHARS:
        yield NotedWork("deferred", statement.message, text, subject)


def _has_subject(text: str) -> bool:
    return len(without_verbs(key_terms(text))) >= _MIN_SUBJECT_TERMS
