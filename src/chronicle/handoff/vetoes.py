"""What the user ruled out: what they forbade, refused or had undone."""

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from chronicle.activity.shell import working_steps
from chronicle.handoff.quoting import Quotation, quote_prompt, refused_call
from chronicle.model import NumberedMessage, ToolCall
from chronicle.paths import basename
from chronicle.progress import cues
from chronicle.progress.undoing import asks_to_undo, is_order, typed_statements
from chronicle.progress.work import Exchange
from chronicle.text.english import key_terms, matter_terms, without_verbs
from chronicle.text.statements import Statement

_MAX_WHOLE_CHARS = 260
_MAX_REASON_CHARS = 200

_NO = re.compile(r"(?:no|nah|nope)\b[,.]? ")
_DID_IT = re.compile(r"i(?:'ve| have)? (?:just |already )?(?:done|did|ran)\b")
_OFFER = re.compile(r"^refusing|\b(?:me to|should I|shall I|which)\b", re.IGNORECASE)
NEGATION = cues.any_of(r"no|not|\w+n't|never|without|avoid|stop|instead of")
_SUBJECT_END = re.compile(rf",|;|: | [-—–] | (?:until|unless|because|since|but)\b|{cues.NO_OPTION}")
_NOT_THE_SUBJECT = key_terms("touch using anything ever more")


def find_vetoes(exchanges: Sequence[Exchange]) -> Iterator[Quotation]:
    """A veto for the moment lapses with the next prompt, and any other when the user speaks for the thing."""
    favoured = [(at, terms) for at, exchange in enumerate(exchanges) for terms in _favoured(exchange)]
    for at, exchange in enumerate(exchanges):
        if exchange.prompt is None or (quotation := quote_prompt(exchange, exchange.prompt)).is_plan:
            continue
        said, later = typed_statements(exchange), exchanges[at + 1 :]
        vetoes = [each for each in said if is_order(each, cues.VETO)]
        lasting = (each for each in vetoes if not (later and is_for_the_moment(each)))
        if standing := [
            each for each in lasting if not _is_lifted(each, (terms for when, terms in favoured if when > at))
        ]:
            yield replace(quotation, text=with_context(standing, said))
        elif asks_to_undo(exchange):
            yield replace(quotation, text=_opening(said), about=quotation.about or _edited_before(exchange))
        elif said and not vetoes and _is_refusal(quotation, exchange, later):
            yield replace(quotation, text=_opening(said))


def forbidden_by(veto: Statement) -> str:
    """The words that say what it rules out: "use Redis" in "don't use Redis, it is too heavy"."""
    cue = cues.VETO.search(veto.wording)
    return _SUBJECT_END.split(veto.text[cue.end() :])[0] if cue else ""


def with_context(vetoes: Sequence[Statement], said: Sequence[Statement]) -> str:
    """The vetoes with their reasons, and with the sentence before any that doesn't name its subject."""
    kept: set[int] = set()
    for at in map(said.index, vetoes):
        kept |= {at} if matter_terms(said[at].text) else {at - 1, at, at + 1}
        kept |= {at + 1 for each in said[at + 1 : at + 2] if cues.REASON.match(each.wording)}
    return " ".join(
        each.text
        for at, each in enumerate(said)
        if each in vetoes or (at in kept and len(each.text) < _MAX_REASON_CHARS)
    )


def _opening(said: Sequence[Statement]) -> str:
    whole = " ".join(each.text for each in said)
    return whole if len(whole) <= _MAX_WHOLE_CHARS else said[0].text


def is_for_the_moment(veto: Statement) -> bool:
    return cues.FOR_THE_MOMENT.search(veto.wording) is not None and not cues.FOR_GOOD.search(veto.wording)


def _favoured(exchange: Exchange) -> Iterator[frozenset[str]]:
    """The terms of each statement in which the user asks for something or allows it."""
    for each in typed_statements(exchange):
        is_in_favour = cues.ASKS_FOR_WORK.search(each.wording) or cues.ALLOWS.search(each.wording)
        if is_in_favour and not NEGATION.search(each.wording):
            yield key_terms(each.text)


def _is_lifted(veto: Statement, favoured_later: Iterable[frozenset[str]]) -> bool:
    subject = without_verbs(key_terms(forbidden_by(veto)) - _NOT_THE_SUBJECT)
    return bool(subject) and any(map(subject.issubset, favoured_later))


def _is_refusal(quotation: Quotation, exchange: Exchange, later: Sequence[Exchange]) -> bool:
    """Whether the prompt says no to an offer, or refused a call that the agent then went on without, in any words."""
    call, said = refused_call(exchange), typed_statements(exchange)
    if later and is_for_the_moment(said[0]):
        return False
    if _OFFER.search(quotation.about) and _NO.match(said[0].wording):
        return True
    if call is None or call.tool is None or not exchange.reply:
        return False
    if any(each.is_question or _DID_IT.match(each.wording) for each in said):
        return False
    refused = _targets(call.tool)
    return bool(refused) and not any(refused & _done_by(step) for each in (exchange, *later) for step in each.steps)


def _done_by(step: NumberedMessage) -> set[str]:
    return _targets(step.tool) if step.tool and step.tool.outcome != "declined" else set()


def _targets(tool: ToolCall) -> set[str]:
    """The files that a call changes, and its programs with their subcommands."""
    steps = (step for step in working_steps(tool.command) if not step.only_prints)
    programs = (" ".join((step.program, *step.arguments[: 1 + ("run" in step.arguments)])) for step in steps)
    return {*tool.writes, *programs}


def _edited_before(exchange: Exchange) -> str:
    steps = exchange.before.steps if exchange.before else []
    names = list(dict.fromkeys(basename(path) for step in steps if step.tool for path in step.tool.writes))
    return f"after edits to {', '.join(names)}" if 0 < len(names) <= 3 else _asked_before(exchange)


def _asked_before(exchange: Exchange) -> str:
    asked = typed_statements(exchange.before)[:1] if exchange.before else []
    return "".join(f"after asking “{each.text}”" for each in asked)
