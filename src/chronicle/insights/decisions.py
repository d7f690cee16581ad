"""Decisions: choices that were made, as against those that were only weighed."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec import Struct

from chronicle.insights import cues
from chronicle.insights.prose import Statement
from chronicle.insights.transcript import Transcript
from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.text.english import key_terms, overlap
from chronicle.text.words import STOP_WORDS, words

_REPEATED = 0.6
_TERSE_WORDS = 8
_NOT_A_SIDE = STOP_WORDS - {"once", "before", "after", "both"}


class Decision(Struct, frozen=True):
    conversation: ConversationInfo
    message: NumberedMessage
    text: str


def decisions(transcript: Transcript) -> list[Decision]:
    """In order. Of a decision and its echo in the next message, the fuller is kept, since it has the reason."""
    found: list[tuple[Decision, frozenset[str]]] = []
    for message, text in _stated(transcript.said):
        decision, terms = Decision(transcript.conversation, message, text), key_terms(text)
        if not terms:
            continue
        if not found or not _echoes(message, terms, *found[-1]):
            found.append((decision, terms))
        elif len(terms) > len(found[-1][1]) or "option" in found[-1][1]:
            found[-1] = decision, terms
    return [decision for decision, _ in found]


def _echoes(message: NumberedMessage, terms: frozenset[str], earlier: Decision, earlier_terms: frozenset[str]) -> bool:
    """The reply to "option 2" names the option, in words that the choice itself lacks."""
    names_option = "option" in earlier_terms and message.role != earlier.message.role
    return message.turn - earlier.message.turn <= 1 and (names_option or overlap(terms, earlier_terms) >= _REPEATED)


def _stated(said: Sequence[Statement]) -> Iterator[tuple[NumberedMessage, str]]:
    messages = [list(group) for _, group in groupby(said, lambda statement: statement.message.turn)]
    for place, message in enumerate(messages):
        texts = [text for statement in message if (text := _decision_text(statement))]
        if not texts and place and message[0].by_user and not messages[place - 1][0].by_user:
            asked = [*(messages[place - 2] if place > 1 else ()), *messages[place - 1][-2:]]
            texts = _accepted(messages[place - 1], message) or _picked(asked, message[0])
        yield from ((message[0].message, text) for text in texts)


def _decision_text(statement: Statement) -> str:
    wording = statement.wording
    if statement.is_question or wording.endswith(":"):
        return ""
    if label := cues.DECISION_LABEL.match(wording):
        return statement.text[label.end() :]
    if statement.marker and not statement.nested and cues.DECISION_HEADING.search(statement.heading):
        return statement.text
    is_choice = cues.DECISION.search(wording) or (statement.by_user and cues.USERS_DECISION.search(wording))
    is_settled = is_choice and not cues.UNSETTLED.search(wording) and not _is_assent(statement)
    return statement.without(cues.DECISION_PREAMBLE) if is_settled else ""


def _is_assent(statement: Statement) -> bool:
    return bool(cues.ASSENT.match(statement.wording)) and len(key_terms(statement.text)) < 3


def _accepted(answer: Sequence[Statement], reply: Sequence[Statement]) -> list[str]:
    """The user takes the agent's advice."""
    if reply[0].is_question or not any(map(_is_assent, reply[:2])):
        return []
    advice = [each for each in answer if cues.RECOMMENDATION.search(each.wording) and not each.is_question]
    return [f"Agreed to: {each.text}" for each in advice[:1]]


def _picked(asked: Sequence[Statement], reply: Statement) -> list[str]:
    """The user names one side of an either-or, in so few words that it takes the question to make sense of them."""
    if reply.is_question or cues.UNSETTLED.search(reply.wording) or len(reply.text.split()) > _TERSE_WORDS:
        return []
    for question in reversed(asked):
        names_a_side = set(words(reply.text)).intersection(words(question.text)) - _NOT_A_SIDE
        is_choice = cues.ALTERNATIVES.search(question.wording) and not cues.FACTUAL.match(question.wording)
        if is_choice and (names_a_side or cues.CONCLUSION.match(reply.wording)):
            return [f"{question.text} → {reply.text}"]
    return []
