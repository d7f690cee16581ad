"""Finding decisions: choices that were made, and not only considered."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec import Struct

from chronicle.insights import cues
from chronicle.insights.prose import ConversationFacts
from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.text.english import key_terms, term_overlap
from chronicle.text.statements import Statement
from chronicle.text.words import STOP_WORDS, words

_MIN_RESTATEMENT_OVERLAP = 0.6
_MAX_SHORT_ANSWER_WORDS = 8
_FILLER_WORDS = STOP_WORDS - {"once", "before", "after", "both"}  # Those four can be one side of a choice.


class Decision(Struct, frozen=True):
    conversation: ConversationInfo
    message: NumberedMessage
    text: str


def find_decisions(facts: ConversationFacts) -> list[Decision]:
    """In order. If the next message restates a decision, the longer version is kept, because it has the reason."""
    decisions: list[Decision] = []
    previous_terms: frozenset[str] = frozenset()
    for message, text in _candidates(facts.statements):
        if not (terms := key_terms(text)):
            continue
        if decisions and _restates(message, terms, decisions[-1].message, previous_terms):
            if len(terms) <= len(previous_terms) and "option" not in previous_terms:
                continue
            decisions.pop()
        decisions.append(Decision(facts.conversation, message, text))
        previous_terms = terms
    return decisions


def _restates(
    message: NumberedMessage, terms: frozenset[str], previous: NumberedMessage, previous_terms: frozenset[str]
) -> bool:
    # A reply to "option 2" spells the option out, so the two share no words.
    spells_out_option = "option" in previous_terms and message.role != previous.role
    is_adjacent = message.turn - previous.turn <= 1
    return is_adjacent and (spells_out_option or term_overlap(terms, previous_terms) >= _MIN_RESTATEMENT_OVERLAP)


def _candidates(statements: Sequence[Statement]) -> Iterator[tuple[NumberedMessage, str]]:
    """Each decision that a message states, or that the user implies by answering the agent."""
    turns = [list(group) for _, group in groupby(statements, lambda statement: statement.message.turn)]
    for index, turn in enumerate(turns):
        texts = list(filter(None, map(_stated_decision, turn)))
        if not texts and index and turn[0].by_user and not turns[index - 1][0].by_user:
            # The choice may have been put by the user's previous message, or by the end of the agent's.
            questions = [*(turns[index - 2] if index > 1 else ()), *turns[index - 1][-2:]]
            texts = _accepted_advice(turns[index - 1], turn) or _picked_alternative(questions, turn[0])
        yield from ((turn[0].message, text) for text in texts)


def _stated_decision(statement: Statement) -> str:
    """The decision's text, or "" if the statement is not one."""
    wording = statement.wording
    if statement.is_question or wording.endswith(":"):
        return ""
    if label := cues.DECISION_LABEL.match(wording):
        return statement.text[label.end() :]
    if statement.marker and not statement.nested and cues.DECISION_HEADING.search(statement.heading):
        return statement.text
    is_choice = cues.DECISION.search(wording) or (statement.by_user and cues.USERS_DECISION.search(wording))
    is_final = is_choice and not cues.UNSETTLED.search(wording) and not _is_bare_assent(statement)
    return statement.text_after(cues.DECISION_PREAMBLE) if is_final else ""


def _is_bare_assent(statement: Statement) -> bool:
    return bool(cues.ASSENT.match(statement.wording)) and len(key_terms(statement.text)) < 3


def _accepted_advice(advice: Sequence[Statement], reply: Sequence[Statement]) -> list[str]:
    """The agent's first recommendation, if the user's reply agrees to it."""
    if reply[0].is_question or not any(map(_is_bare_assent, reply[:2])):
        return []
    recommendations = [each for each in advice if cues.RECOMMENDATION.search(each.wording) and not each.is_question]
    return [f"Agreed to: {recommendation.text}" for recommendation in recommendations[:1]]


def _picked_alternative(questions: Sequence[Statement], reply: Statement) -> list[str]:
    """An either-or question together with the user's answer, if that is too short to be understood alone."""
    if reply.is_question or cues.UNSETTLED.search(reply.wording) or len(reply.text.split()) > _MAX_SHORT_ANSWER_WORDS:
        return []
    for question in reversed(questions):
        names_alternative = set(words(reply.text)).intersection(words(question.text)) - _FILLER_WORDS
        is_choice = cues.ALTERNATIVES.search(question.wording) and not cues.FACTUAL.match(question.wording)
        if is_choice and (names_alternative or cues.CONCLUSION.match(reply.wording)):
            return [f"{question.text} → {reply.text}"]
    return []
