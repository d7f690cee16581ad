"""Finding where a conversation noted work to do. Whether the work is still open is for `fate` to say."""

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
from chronicle.progress.hints import may_put_off
from chronicle.progress.numbers import numbered_choices
from chronicle.progress.undoing import typed_statements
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

_MAX_NOTING_CHARS = 1500  # A longer prompt is mostly pasted: a log, a review or a plan.
_MAX_TEXT_CHARS = 400
_MIN_SUBJECT_TERMS = 2
_COMMENT = re.compile(r"(?:^|\s)(?://+|#+|/?\*+|--|<!--) *((?:TODO|FIXME)\b(?:\([^()]*\))?:? +(.{8,}?)) *(?:\*/|-->)?$")
_FOLLOW_UP_HINTS = (
    "ollow-up",
    "ollow up",
    "Future ",
    "uture work",
    "Deferred",
)  # Most calls have none, and need not be parsed.
_NUMBERED_LINE = re.compile(r"^\d\d?[.)] ", re.MULTILINE)
_LAST_WORD_HINT = re.compile(r"(?:need|have) to|[Nn]ext|fter that")
_BOXES = ("[ ]", "[x]", "[X]", "☐", "⬜")
_ITEM_LABEL = re.compile(r"\A(?:Task|Step|Item) \d+: ")
_ASIDE = re.compile(r" \([^()]*\)$")
_TABLE_ROW = re.compile(r"^\|(.+)\|\s*$", re.MULTILINE)
_CHECKS_START = re.compile(r"\n[#*\d. ]*(?:Verif|Validation|Test [Pp]lan|Testing|Acceptance)")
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
    is_tracked: bool = False  # For a plan's step: the agent has been ticking steps off.
    is_waiting: bool = False  # For a tracked step: the agent had not begun another.
    is_by_hand: bool = False  # The user is to do it, probably where no transcript will show it.


def noted_work(work: Work) -> list[NotedWork]:
    found = list(_plan_steps(plan(work.messages)))
    filed = [ticket for ticket in work.tickets if ticket.title]
    for ticket in filed:
        text = f"{ticket.title} (filed as {ticket.key or 'a ticket'})"
        found.append(NotedWork("ticket", ticket.message, text, ticket.title, ticket.key))
    found += _comments(work)
    last = work.last_exchange
    for exchange in work.exchanges:
        # A ticket says what was put off better than the talk around it.
        if not any(ticket.message in exchange.steps for ticket in filed):
            written = list(_in_writing(exchange))
            # So does a written list, which the reply only sums up.
            in_reply = (each for each in _in_reply(exchange, exchange is last) if not written or each.kind == "next")
            found += [*_in_prompt(exchange), *written, *in_reply]
    found += _open_question(last) if last else ()
    return sorted(found, key=lambda each: each.message.position)


def _plan_steps(agent_plan: AgentPlan) -> Iterator[NotedWork]:
    states = {step.state for step in agent_plan.steps}
    for step in agent_plan.steps:
        if step.state != "dropped":
            yield NotedWork(
                "plan",
                step.first_seen,
                step.text,
                done=step.state == "done",
                last_seen=agent_plan.last_call,
                is_tracked="done" in states,
                is_waiting="done" in states and "active" not in states,
            )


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


def _in_prompt(exchange: Exchange) -> Iterator[NotedWork]:
    work, prompt = exchange.work, exchange.prompt
    if prompt is None:
        return
    if carried_plan(prompt.text):
        yield from _checks(prompt)
        return
    if len(prompt.text) > _MAX_NOTING_CHARS:
        said = [each for each in work.statements(prompt) if each.has_checkbox] if "[ ]" in prompt.text else []
    else:
        said = work.statements(prompt) if _may_note(prompt.text) or _NUMBERED_LINE.search(prompt.text) else []
    for at, statement in enumerate(said):
        has_hint = _has_hint(statement)
        if has_hint and (listed := _listed(statement)):
            yield listed
        elif _is_numbered_request(statement, said):
            yield NotedWork("next", prompt, statement.text)
        elif has_hint and _puts_off(statement):
            offered = exchange.before.reply_statements[-1:] if exchange.before else []
            yield from _deferral(statement, said[:at] or [each for each in offered if each.is_question])


def _in_reply(exchange: Exchange, is_last: bool) -> Iterator[NotedWork]:
    reply = exchange.reply
    if reply is None or not (_may_note(reply.text) or (is_last and _LAST_WORD_HINT.search(reply.text))):
        return
    said = exchange.reply_statements
    for at, statement in enumerate(said):
        has_hint = _has_hint(statement)
        if has_hint and (listed := _listed(statement)):
            if not statement.has_checkbox or _tracks_work(exchange.work):
                yield listed
        elif statement.marker and said[-1].is_question:  # One of the options that it asks about.
            continue
        elif has_hint and _puts_off(statement):
            yield from _deferral(statement, said[:at])
        elif is_last and cues.HANDED_OVER.match(statement.wording) and exchange.has_edits:
            yield from (replace(each, is_by_hand=True) for each in _deferral(statement, said[:at]))
        elif is_last and cues.NEXT_MOVE.match(statement.wording):
            yield NotedWork("next", reply, statement.text_after(cues.PREAMBLE))
    for row in _TABLE_ROW.findall(reply.text) if "|" in reply.text else ():
        first, *others = (cell.strip(" *") for cell in row.split("|"))
        status = others[-1] if others else ""
        subject = max((first, *others[:-1]), key=len)
        if cues.STATUS.match(status.lower().replace("*", "")) and len(key_terms(subject)) >= _MIN_SUBJECT_TERMS:
            yield NotedWork("deferred", reply, f"{subject}: {status}", subject)


def _in_writing(exchange: Exchange) -> Iterator[NotedWork]:
    """Follow-ups that the agent listed in a plan, a document, a commit message, a pull request or a ticket."""
    for call in exchange.steps:
        text = written_text(call) if call.tool and not call.tool.had_no_effect else ""
        if text and any(word in text for word in _FOLLOW_UP_HINTS):
            for statement in filter(_has_hint, statements(replace(call, text=text))):
                listed = None if statement.has_checkbox else _listed(statement, cues.FUTURE_HEADING)
                if listed and listed.kind == "deferred":
                    item = _ITEM_LABEL.sub("", listed.text)
                    yield NotedWork("deferred", call, item, _ASIDE.sub("", item))


def _may_note(text: str) -> bool:
    return any(box in text for box in _BOXES) or may_put_off(text)


def _has_hint(statement: Statement) -> bool:
    return statement.has_checkbox or may_put_off(f"{statement.heading if statement.marker else ''} {statement.wording}")


def _tracks_work(work: Work) -> bool:
    """Whether a reply's checkboxes are work. Where nothing is edited or ticked, they are a text that was asked for."""
    return bool(work.last_edits) or any("[x]" in each.text.lower() for each in work.messages if each.is_dialogue)


def _is_numbered_request(statement: Statement, said: Sequence[Statement]) -> bool:
    """The steps in a bug report are orders too, but a lead-in or a closing question gives them away."""
    is_order = statement.marker == "number" and not statement.nested and cues.IMPERATIVE.match(statement.wording)
    return bool(is_order) and not said[-1].is_question and not cues.DESCRIBING_HEADING.search(statement.heading)


def _open_question(last: Exchange) -> Iterator[NotedWork]:
    """The question with which a conversation ended, if it or its options say what the work would be."""
    said = last.reply_statements if last.reply and "?" in last.reply.text else []
    question = next((each for each in reversed(said[-3:]) if each.is_question), None)
    if not (question and last.prompt and cues.CHOICE.search(question.wording)) or cues.ROUTINE.search(question.wording):
        return
    options = _options(question, said) if "which" in question.wording else ""
    offered = question.text_after(cues.OFFER)
    if options := options or "; ".join(numbered_choices(question.text, last)):
        yield NotedWork(
            "question", question.message, f"Unanswered: {question.text} {options}{_occasion(last)}", options
        )
    elif _has_subject(offered) and not cues.UNNAMED_WORK.match(offered):
        yield NotedWork("question", question.message, f"Unanswered: {question.text}", offered)


def _occasion(exchange: Exchange) -> str:
    """Options seldom say what they are for, so they come with the request, or else with the conversation's title."""
    asked = " ".join(each.text for each in typed_statements(exchange))
    is_clear = _has_subject(asked) and len(asked) <= _MAX_TEXT_CHARS
    return f" (on “{asked if is_clear else exchange.work.conversation.title}”)"


def _options(question: Statement, said: Sequence[Statement]) -> str:
    """The choices that a reply offers under headings such as "Option 1", or in a list just before its question."""
    before = reversed(said[: said.index(question)])
    listed = [each.text for each in takewhile(lambda each: each.marker == "number", before)][::-1]
    options = "; ".join(each.rstrip(".") for each in _OPTION.findall(question.message.text) or listed)
    return options if len(options) <= _MAX_TEXT_CHARS else ""


def _checks(prompt: NumberedMessage) -> Iterator[NotedWork]:
    start = _CHECKS_START.search(prompt.text)
    for statement in statements(replace(prompt, text=prompt.text[start.start() :])) if start else ():
        command = _COMMAND.match(statement.text)
        if command and statement.marker and cues.CHECKS_HEADING.match(statement.heading):
            yield NotedWork("check", prompt, f"Run `{command[1]}`, as the plan says to", key=command[1])


def _listed(statement: Statement, also_under: re.Pattern[str] | None = None) -> NotedWork | None:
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
    is_under_heading = any(each and each.search(statement.heading) for each in (cues.LEFT_HEADING, also_under))
    if is_under_heading or cues.STATUS.search(wording, 1):
        is_by_hand = cues.BY_HAND_HEADING.search(statement.heading) is not None
        return NotedWork("deferred", message, statement.text.rstrip(":"), is_by_hand=is_by_hand)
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
        if count == 1 and before[-1].is_question and cues.OFFER.match(before[-1].wording):
            subject = before[-1].text_after(cues.OFFER).rstrip("?")
            text = f"{subject} (“{statement.text}”)"
    if len(text) <= _MAX_TEXT_CHARS:
        yield NotedWork("deferred", statement.message, text, subject)


def _has_subject(text: str) -> bool:
    return len(without_verbs(key_terms(text))) >= _MIN_SUBJECT_TERMS
