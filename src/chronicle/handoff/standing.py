"""The vetoes that still stand, and that make sense to an agent that has seen none of their conversation.

A digest shows a veto among the turns around it. Here it is alone and unasked for, so any doubt leaves it out.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from chronicle.handoff.quoting import Quotation, quote_prompt, refused_call
from chronicle.handoff.vetoes import NEGATION, find_vetoes, forbidden_by, is_for_the_moment, with_context
from chronicle.model import EXTRACT_SEPARATOR
from chronicle.progress import cues
from chronicle.progress.undoing import is_order, typed_statements
from chronicle.progress.work import Exchange
from chronicle.text.english import GENERAL_TERMS, ROUTINE_WORDS, VAGUE_TERMS, key_terms, matter_terms
from chronicle.text.statements import Statement

_MAX_CHARS = 240  # A veto is never cut, since its end may be an exception.

_HAS_AN_END = cues.any_of(r"until|till|before \w+")  # Whether that has come can't be checked.
_ONLY_TALK = cues.any_of("(?:just|only) (?:explain|tell|show|describe|answer|plan|review|look|list)")
_POINTS_AWAY = cues.any_of("it|this|that(?! is| are)|these|those|them|others")
# "Don't amend commits" is about any work. "Don't change the parser" and "no need for a cache" are about one task.
_OF_ONE_TASK = cues.any_of("the|need|skip|leave|keep")
_FOR_ALL_TASKS = cues.any_of(
    "never|ever|from now on|going forward|decided against|ruled out|in this (?:repo|repository|project|codebase)"
)
_RESTATED = re.compile(r"\b(?:no|without|instead of) \S+", re.IGNORECASE)  # "Remember, no Redis" lifts nothing.
_CHANGING = key_terms("touch change modify edit alter implement")
_OPERATING = key_terms("run start restart launch apply deploy bother")  # A step, which is soon past.
_VERB_FOLLOWS = re.compile(r"(?:[dw]ont|cant|n't|not|never|stop|going to)(?<!, not) $")
_ROUTINE = GENERAL_TERMS | key_terms(" ".join(ROUTINE_WORDS - {"comment"}))
_QUALIFIER = re.compile(r" (?:for|in|on|to|with|without|under|from|into|as|that|which|when|if) ")


class _Veto(Struct, frozen=True):
    quotation: Quotation
    subject: frozenset[str]
    lifted_by: int  # How many of those terms a later prompt must have to count as being about it.
    is_general: bool = False  # Whether it reaches beyond the work that it was said in.


def standing_vetoes(own: Sequence[Exchange], others: Sequence[Exchange], since: float) -> list[Quotation]:
    """Those of one piece of work, and then the general ones of the project's other work. Each group is latest first.

    The exchanges must have all that the user said after `since`. An earlier veto may have been reversed unseen.
    """
    timeline = sorted((each for each in (*others, *own) if each.prompt and _time(each) >= since), key=_time)
    is_own, spoken_of = set(own).__contains__, cache(_spoken_of)
    in_digest = {id(each.message): each for each in find_vetoes(own)}
    found: dict[bool, list[Quotation]] = {True: [], False: []}
    for at, exchange in reversed(list(enumerate(timeline))):
        for veto in list(_named_vetoes(exchange)) or _refusal(exchange, in_digest.get(id(exchange.prompt))):
            if len(veto.quotation.text) > _MAX_CHARS or not (veto.is_general or is_own(exchange)):
                continue
            # A later veto of the same thing replaces this one, and anything else said of it may have lifted it.
            if not any(
                len(veto.subject & spoken_of(later)) >= veto.lifted_by
                or (later.before is exchange and _takes_back(later))
                for later in timeline[at + 1 :]
            ):
                found[is_own(exchange)].append(veto.quotation if is_own(exchange) else _with_its_work(veto.quotation))
    return [*found[True], *found[False]]


def _with_its_work(veto: Quotation) -> Quotation:
    """Beside other work, "don't use Redis for this" must say what "this" was."""
    is_for_all_tasks = _FOR_ALL_TASKS.search(veto.text.lower())
    return veto if is_for_all_tasks else replace(veto, about=f"in “{veto.conversation.title}”")


def _time(exchange: Exchange) -> float:
    return (exchange.prompt and exchange.prompt.time) or exchange.work.conversation.ended or 0


def _named_vetoes(exchange: Exchange) -> Iterator[_Veto]:
    """Those that say themselves what they rule out."""
    said = typed_statements(exchange)
    for each in said:
        # An item of a list counts if it opens with the veto. Further in, it is a detail of a specification.
        cue = is_order(replace(each, marker="") if cues.VETO.match(each.wording) else each, cues.VETO)
        if not cue or _is_passing(each, said) or cues.UNSETTLED.search(each.wording):
            continue
        forbidden = forbidden_by(each).partition(" and ")[0]
        verb, _, thing = forbidden.removeprefix("to ").partition(" ")
        if not (_VERB_FOLLOWS.search(cue[0]) or forbidden.startswith("to ")):
            verb, thing = "", forbidden
        head = next((part for part in _QUALIFIER.split(f" {thing}") if part), "")
        subject = _things_in(head) | matter_terms(verb) - _CHANGING or _things_in(thing)
        # Only "never" makes a rule of a step, as in "never push to main", or of a bare verb, as in "don't wait".
        if is_for_all_tasks := _FOR_ALL_TASKS.search(each.wording) is not None:
            subject = subject or key_terms(f"{verb} {head}")
        elif key_terms(verb) & _OPERATING or not key_terms(head):
            continue
        if subject and not _POINTS_AWAY.search(head.lower()):
            refuses_a_call = EXTRACT_SEPARATOR in each.message.key
            needs_context = _POINTS_AWAY.search(each.wording[: cue.start("order")])
            is_of_one_task = (
                refuses_a_call or key_terms(verb) & _CHANGING or _OF_ONE_TASK.search(cue["order"] + head.lower())
            )
            quotation = Quotation(exchange.work.conversation, each.message, with_context([each], said))
            named = subject - VAGUE_TERMS  # "The migrations folder" isn't lifted by a word about another folder.
            is_general = bool(named) and not needs_context and (is_for_all_tasks or not is_of_one_task)
            yield _Veto(quotation, named or subject, (len(named or subject) + 1) // 2, is_general)


def _things_in(words: str) -> frozenset[str]:
    """Unlike `matter_terms`, it keeps a noun with the stem of a common verb, such as "migrations"."""
    return frozenset(term for term in key_terms(words) - _ROUTINE if not term.isdigit())


def _refusal(exchange: Exchange, quotation: Quotation | None) -> list[_Veto]:
    """A no to a call or an offer, or work that was undone for a reason."""
    said = typed_statements(exchange)
    if not (quotation and quotation.about and exchange.before) or any(_is_passing(each, said) for each in said):
        return []
    subject = matter_terms(quotation.about.partition(" ")[2]) - _CHANGING
    questions = [each for each in exchange.before.reply_statements[-2:] if each.is_question]
    if call := refused_call(exchange):
        went_around_the_edit = call.tool and call.tool.writes and exchange.edited_files
        is_clear = bool(went_around_the_edit or NEGATION.search(said[0].wording))
    elif quotation.about == quote_prompt(exchange, quotation.message).about:  # It answers the agent's question.
        is_clear = any(cues.OFFER.match(each.wording) and matter_terms(each.text) for each in questions[-1:])
    else:
        is_clear = len(matter_terms(quotation.text)) > 1
        subject |= matter_terms(quotation.text)
    return [_Veto(quotation, subject, 1)] if is_clear and subject else []


def _is_passing(statement: Statement, said: Sequence[Statement]) -> bool:
    only_talk = any(_ONLY_TALK.search(each.wording) for each in said)
    return only_talk or is_for_the_moment(statement) or _HAS_AN_END.search(statement.wording) is not None


def _takes_back(exchange: Exchange) -> bool:
    """Whether it allows or calls off something without naming it, as "go ahead" and "scratch that" do."""
    said = typed_statements(exchange)
    found = (
        cue.sub("", each.wording) for each in said for cue in (cues.ALLOWS, cues.CALLED_OFF) if cue.search(each.wording)
    )
    return any(not matter_terms(rest) for rest in found)


def _spoken_of(exchange: Exchange) -> frozenset[str]:
    """The terms of what the user said, asked for or agreed to. A mere question changes nothing."""
    if exchange.prompt is None:
        return frozenset()
    quotation = quote_prompt(exchange, exchange.prompt)
    said = (
        each for each in typed_statements(exchange) if not each.is_question or cues.ASKS_FOR_WORK.search(each.wording)
    )
    agreed = quotation.text if quotation.is_plan else quotation.about
    return key_terms(" ".join([agreed, *(_RESTATED.sub("", each.text) for each in said)]))
