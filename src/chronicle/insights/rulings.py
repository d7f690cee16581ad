"""Decisions in the user's own words: a stated choice, a standing rule, or a correction of the agent."""

import re
from collections.abc import Iterator, Sequence

from chronicle.model import NumberedMessage
from chronicle.progress.cues import OPENER, UNSETTLED, VETO
from chronicle.progress.undoing import MAX_TYPED_CHARS
from chronicle.text.english import VAGUE_TERMS, key_terms, matter_terms
from chronicle.text.statements import Statement, statements

_MAX_CHARS = 300
_MAX_IMPERSONAL_CHARS = 200

_CHOOSE = r"go with|go for|stick (?:with|to)|stay (?:with|on)|settle on|standardi[sz]e on|switch to|adopt"
_CHOOSE_TO = rf"{_CHOOSE}|use|keep|drop|ditch|get rid of"
_WILL = r"(?:'ll| will|'re going to| are going to|'m going to)"

_PREAMBLE = re.compile(OPENER)
_LABEL = re.compile(rf"{OPENER}(?:final |design |the )?(?:decision|decided|final call)(?::| [-—–]) +")
_VERDICT = re.compile(r"approve|request changes|lgtm")  # A review's "Decision:".
_LIST_HEADING = re.compile(r"(?:decisions?(?: made| so far)?|we (?:decided|agreed)(?: on)?)\W*$")
# These say by themselves that a choice was made.
_EXPLICIT = re.compile(
    r"\b(?:(?:i|we|team)(?:'ve| have| has)?(?: all| also| finally)? "
    r"(?:decided|settled on|opted|went with)|(?:we|team)(?:'ve| have| has)? (?:chosen?|picked(?! up))"
    r"|(?:we|team)(?:'ve| have)? agreed (?:on|to|that)|^decided (?:to|on|against)|the decision (?:is|was)"
    rf"|we{_WILL}(?: just)? (?:{_CHOOSE}|use|keep|drop)|i{_WILL}(?: just)? (?:go|stick) with"
    r"|(?:we're|we are|i'm|i am) (?:going with|sticking|staying with|switching to|dropping|keeping|standardi[sz]ing)"
    rf"|^(?:going|sticking) with|let'?s(?: just| completely)? (?:{_CHOOSE})|^{OPENER}(?:just )?(?:{_CHOOSE})"
    rf"|from now on|going forward|from here on|off the table|^{OPENER}always [a-z]+(?<!s)(?<!ed)(?<!ing)"
    rf"|^(?:no,? (?:let'?s )?use|{OPENER}(?:let'?s )?use (?:\S+ ){{1,2}}instead)"
    rf"|^{OPENER}(?!wh|how|as |the way|t?here|yes|no|so|but|and|sure|now"
    rf"|if)(?:[\w.+#-]+ ){{1,2}}it is(?=[.,!:]| then|$))\b"
)
# These are also how one gives an everyday instruction, so they need more words to show that something was settled.
_DIRECTIVE = re.compile(rf"\blet'?s(?: just)? (?:{_CHOOSE_TO})\b|\blet'?s (?:just |completely )remove\b")
_WISH = re.compile(
    r"\b(?:let'?s|(?:i|we)(?:'d| would| do| also| rather| really)* (?:want|like|prefer|rather)|should|make it)\b"
    rf"|^{OPENER}(?:just )?(?:use|keep|store|put|make|return|call|name)\b"
)
_CONTRAST = re.compile(r"\b(?:instead|rather)\b|, not \w|\bget rid of\b")
_CORRECTION = re.compile(
    rf"^{OPENER}(?:do not|don't|never)\b(?! (?:worry|forget|know|think|see|mind|understand|be)\b)"
    rf"|^{OPENER}(?:really |i think )?(?:we|i) (?:don't|do not|won't) (?:need|want)\b(?! to (?:know"
    rf"|see))|\bno need (?:to|for)\b"
    # With a condition, as in "should not crash when…", it reports a bug.
    r"|\bshould(?: not|n't)\b(?!.*\b(?:when|if|after|on)\b)|\bshould(?: never| only| always| be only)\b"
    r"|\bshould\b[^.]*, not \w|\blet'?s not \w"
    r"|\bi think we should\b(?! also| start| try| look)"
    r"|\b(?:it's|it is) (?:fine|ok|okay|acceptable) to\b|\bi(?:'d)? prefer\b"
)
# An order that lasts for one step of the work.
_MOMENTARY = re.compile(
    r"\b(?:yet|anything|right now|this time|sub-?agents?|use (?:\S+ ){1,3}skill)\b| first(?=\W*$|,| (?:and|then|to)\b)"
)
_FIRST_PERSON = re.compile(r"\b(?:i|we|let'?s)\b")
_REQUEST_TAIL = re.compile(r", (?:so )?(?:can|could|would) you\b")
_PRONOUN = re.compile(r"\b(?:this|that|these|those|them|it(?!'s| is))\b")
_ASIDE = re.compile(r"\([^()]*\)")


def stated_decisions(
    message: NumberedMessage, *, answers_agent: bool, has_context: bool = False
) -> Iterator[tuple[str, bool]]:
    """The decisions that a message states, each with its reason if that is next to it, and whether it is a choice.

    The others correct the agent. With `has_context`, the caller says what the message is about, so it may say "this".
    """
    by_user = message.role == "user"
    if not (by_user or "Decided" in message.text or "Decision" in message.text):
        return
    parts = statements(message)
    for index, part in enumerate(parts):
        if label := _LABEL.match(part.wording):
            yield from [] if _VERDICT.match(part.wording, label.end()) else [(part.text[label.end() :], True)]
        elif by_user and part.marker and not part.nested and _LIST_HEADING.search(part.heading):
            yield part.text, True
        elif by_user and _is_ruling(part, answers_agent, has_context):
            yield _with_reason(parts, index), bool(_EXPLICIT.search(part.wording) or _DIRECTIVE.search(part.wording))
            if len(message.text) <= _MAX_CHARS and not part.marker:
                return


def _is_ruling(part: Statement, answers_agent: bool, has_context: bool) -> bool:
    wording = _REQUEST_TAIL.split(part.wording)[0]
    if "?" in wording or wording.endswith(":") or len(part.text) > _MAX_CHARS:
        return False
    if has_context and VETO.search(wording):
        return not UNSETTLED.search(wording)
    is_explicit = _EXPLICIT.search(wording) is not None
    is_settling = is_explicit or _is_lasting_order(wording, len(part.message.text), answers_agent)
    if not is_settling or UNSETTLED.search(wording):
        return False
    # A pronoun that comes before the words of substance refers to something that the reader won't see.
    if pronoun := _PRONOUN.search(wording):
        needed = 2 if pronoun[0] == "that" and not (is_explicit or _DIRECTIVE.search(wording)) else 1
        if len(matter_terms(part.text[: pronoun.start()].partition(" ")[2])) < needed:
            return False
    text = _ASIDE.sub("", part.text[: len(wording)])
    matter = matter_terms(text)
    return len(matter) > 1 or (not matter <= VAGUE_TERMS and (is_explicit or len(key_terms(text)) > 2))


def _is_lasting_order(wording: str, prompt_length: int, answers_agent: bool) -> bool:
    # A reviewer's pasted comment also says what "should" be, but it has no "I" or "we".
    if prompt_length > (MAX_TYPED_CHARS if _FIRST_PERSON.search(wording) else _MAX_IMPERSONAL_CHARS):
        return False
    is_preference = _CONTRAST.search(wording) and _WISH.search(wording)
    is_order = is_preference or _DIRECTIVE.search(wording) or (answers_agent and _CORRECTION.search(wording))
    return bool(is_order) and not _MOMENTARY.search(wording)


def _with_reason(parts: Sequence[Statement], index: int) -> str:
    """The sentence and those after it, as far as they fit and go on about the same thing."""
    text = parts[index].text_after(_PREAMBLE)
    for part in () if parts[index].marker else parts[index + 1 :]:
        is_other_matter = part.marker or part.is_question or part.wording.startswith(("also", "then", "now", "next"))
        if is_other_matter or not matter_terms(part.text) or len(text) + len(part.text) >= _MAX_CHARS:
            break
        text += f"{'' if text[-1] in '.?!' else '.'} {part.text}"
    return text
