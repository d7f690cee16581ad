"""What the user ruled out: what they forbade, refused or had undone."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from chronicle.activity.shell import working_steps
from chronicle.handoff.quoting import Quotation, quote_prompt, refused_call
from chronicle.model import NumberedMessage, ToolCall
from chronicle.paths import basename
from chronicle.progress.cues import ASKS_FOR_WORK, OPENER, any_of
from chronicle.progress.undoing import UNDO, asks_to_undo, typed_statements
from chronicle.progress.work import Exchange
from chronicle.text.english import key_terms
from chronicle.text.statements import Statement

_MAX_WHOLE_CHARS = 260  # A shorter prompt is quoted whole, so that the reason comes with the veto.

_VETO = re.compile(
    rf"(?:^\W*|, |; | - ){OPENER}(?:no )?(?:(?:don'?t|do not|never)(?! (?:mind|forget|know|think|see|we|you|be)\b)"
    rf"|let'?s not(?! forget| worry)|no need|(?:we|i) (?:don'?t|do not) (?:need|want)|(?:let'?s )?skip"
    rf"|{UNDO}|leave (?:it|that|them|the others))\b"
)
_NO = re.compile(r"(?:no|nah|nope)\b[,.]? ")
_DID_IT = re.compile(r"i(?:'ve| have)? (?:just |already )?(?:done|did|ran)\b")
_OFFER = re.compile(r"^refusing|\b(?:me to|should I|shall I|which)\b", re.IGNORECASE)
_FOR_THE_MOMENT = any_of("anything", "for now", "yet", "first", r"(?:not|don'?t|need to) (?:commit|push|stash)")


def find_vetoes(exchanges: Sequence[Exchange]) -> Iterator[Quotation]:
    """A veto for the moment lapses with the next prompt, and any other when the user asks for the thing."""
    for at, exchange in enumerate(exchanges):
        if exchange.prompt is None or (quotation := quote_prompt(exchange, exchange.prompt)).is_plan:
            continue
        said, later = typed_statements(exchange), exchanges[at + 1 :]
        is_refusal = said and (_is_refused_for_good(exchange, exchanges[at:]) or _is_no(said[0], quotation))
        vetoes = list(filter(_veto_in, said)) or (said[:1] if is_refusal else [])
        if not vetoes or (later and _FOR_THE_MOMENT.search(vetoes[0].wording)) or _is_lifted(vetoes[0], later):
            continue
        text = quotation.text if len(quotation.text) <= _MAX_WHOLE_CHARS else " ".join(each.text for each in vetoes)
        about = quotation.about or (_edited_before(exchange) if asks_to_undo(exchange) else "")
        yield replace(quotation, text=" ".join(text.split()), about=about)


def _veto_in(statement: Statement) -> re.Match[str] | None:
    veto = _VETO.search(statement.wording)
    if veto is None or statement.marker or statement.wording.startswith(("if ", "when ")):
        return None
    is_question = statement.is_question or statement.wording.startswith(("can ", "could "))
    return veto if not is_question or "can you" in veto[0] else None


def _is_no(first: Statement, quotation: Quotation) -> bool:
    return bool(_OFFER.search(quotation.about) and _NO.match(first.wording))


def _is_refused_for_good(exchange: Exchange, since: Sequence[Exchange]) -> bool:
    """Whether the prompt refused an edit or a command, and the agent went on without it. This needs no wording."""
    call, said = refused_call(exchange), typed_statements(exchange)
    if call is None or call.tool is None or not exchange.reply:
        return False
    if any(each.is_question or _DID_IT.match(each.wording) for each in said):
        return False
    refused = _targets(call.tool)
    return bool(refused) and not any(refused & _done_by(step) for each in since for step in each.steps)


def _done_by(step: NumberedMessage) -> set[str]:
    return _targets(step.tool) if step.tool and step.tool.outcome != "declined" else set()


def _targets(tool: ToolCall) -> set[str]:
    """The files that a call changes, and its programs with their subcommands."""
    steps = (step for step in working_steps(tool.command) if not step.only_prints)
    programs = (" ".join((step.program, *step.arguments[: 1 + ("run" in step.arguments)])) for step in steps)
    return {*tool.writes, *programs}


def _is_lifted(veto: Statement, later: Sequence[Exchange]) -> bool:
    cue = _VETO.search(veto.wording)
    subject = key_terms(veto.text[cue.end() :].partition(",")[0]) if cue else frozenset()
    asked = (each for exchange in later for each in typed_statements(exchange) if ASKS_FOR_WORK.search(each.wording))
    return bool(subject) and any(subject <= key_terms(each.text) and not _veto_in(each) for each in asked)


def _edited_before(exchange: Exchange) -> str:
    steps = exchange.before.steps if exchange.before else []
    names = list(dict.fromkeys(basename(path) for step in steps if step.tool for path in step.tool.writes))
    return f"after edits to {', '.join(names)}" if 0 < len(names) <= 3 else ""
