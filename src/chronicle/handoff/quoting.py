"""Quoting a message so that it makes sense away from its conversation."""

import re
from collections.abc import Sequence

from msgspec import Struct

from chronicle.activity.plans import proposed_plan
from chronicle.model import EXTRACT_SEPARATOR, ConversationInfo, NumberedMessage
from chronicle.paths import basename
from chronicle.progress.numbers import is_numbered_answer, numbered_choices
from chronicle.progress.work import Exchange
from chronicle.text.splitter import shorten
from chronicle.text.statements import Statement
from chronicle.text.titles import carried_plan, plan_heading

_ANSWER = re.compile(
    r"\W*(?:(?:yes|yeah|yep|sure|no|nah|nope|go ahead|do (?:it|that|both)|both|all \w+)\b"
    r"|(?:let'?s (?:do|try) |do |option )?(?:\w|ok|okay)\W*$)",
    re.IGNORECASE,
)
_LETTERED_CHOICE = re.compile(r"\boption ([a-h])\b", re.IGNORECASE)
_MAX_CHOICE_CHARS = 120
_POINTS_BACK = re.compile(r"\b(?:this|that|it)\?$")
_MAX_CONTEXT_CHARS = 220
_NOTE_TO_AGENTS = re.compile(r"^>.*\n*", re.MULTILINE)
_FIRST_HEADING = re.compile(r"\A#+ *(?:context|summary|overview|goal|problem|background).*\n+", re.IGNORECASE)
_SECTION_START = re.compile(r"^#{1,2} |^---", re.MULTILINE)


class Quotation(Struct, frozen=True):
    conversation: ConversationInfo
    message: NumberedMessage
    text: str  # All or part of the message.
    about: str = ""  # What a prompt answers, such as "refusing an edit to cart.py".
    is_plan: bool = False
    is_list: bool = False  # Whether the text is only the titles of the message's numbered items.


def quote_prompt(exchange: Exchange, prompt: NumberedMessage) -> Quotation:
    if plan := carried_plan(prompt.text):
        return quote_plan(exchange, prompt, plan)
    return Quotation(exchange.work.conversation, prompt, prompt.text, _answered_by(exchange, prompt))


def quote_plan(exchange: Exchange, message: NumberedMessage, plan: str) -> Quotation:
    """A plan's heading, and the text that introduces it."""
    heading, _, rest = plan.partition("\n")
    if heading.startswith("#"):
        introduction = _SECTION_START.split(_FIRST_HEADING.sub("", _NOTE_TO_AGENTS.sub("", rest).strip()), 1)[0]
        plan = f"Carry out the plan “{plan_heading(plan)}”.\n{introduction}".strip()
    return Quotation(exchange.work.conversation, message, plan, is_plan=True)


def refused_call(exchange: Exchange) -> NumberedMessage | None:
    """The call that the user refused with the words that are this exchange's prompt."""
    if not (exchange.prompt and exchange.before and EXTRACT_SEPARATOR in exchange.prompt.key):
        return None
    return next((step for step in exchange.before.steps[-1:] if step.tool and step.tool.outcome == "declined"), None)


def _answered_by(exchange: Exchange, prompt: NumberedMessage) -> str:
    if (call := refused_call(exchange)) and (tool := call.tool):
        if tool.writes:
            return f"refusing an edit to {basename(tool.writes[0])}"
        if tool.command:
            return f"refusing `{shorten(tool.command, 80)}`"
        return "on the proposed plan" if proposed_plan(call) else f"refusing a call to {tool.name}"
    if choices := numbered_choices(prompt.text, exchange.before, in_tables=True):
        return f"on “{'”, “'.join(choices)}”"
    if (
        (letter := _LETTERED_CHOICE.search(prompt.text[:_MAX_CHOICE_CHARS]))
        and exchange.before
        and exchange.before.reply
    ):
        option = re.compile(rf"^[#* -]*(Option {letter[1].upper()}\b.+)", re.MULTILINE)
        if len(titles := option.findall(exchange.before.reply.text)) == 1:
            return f"on “{titles[0].replace('**', '').strip(' :')}”"
    is_answer = _ANSWER.match(prompt.text) and not is_numbered_answer(prompt.text)
    said = exchange.before.reply_statements if exchange.before and is_answer else []
    return _last_question(said)


def _last_question(said: Sequence[Statement]) -> str:
    """With the sentence before it if it doesn't name its subject, as "Shall I fix this?" doesn't."""
    for at in reversed(range(len(said))[-2:]):
        if said[at].is_question:
            is_vague = _POINTS_BACK.search(said[at].text) and at and len(said[at - 1].text) <= _MAX_CONTEXT_CHARS
            return f"answering “{' '.join(each.text for each in said[at - bool(is_vague) : at + 1])}”"
    return ""
