"""Decisions: choices that were made, as against those that were only weighed."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec import Struct

from chronicle.archive.reading import Chat, Entry
from chronicle.insights import cues
from chronicle.insights.english import key_terms, overlap
from chronicle.insights.prose import Statement
from chronicle.insights.transcript import Transcript

_REPEATED = 0.6


class Decision(Struct, frozen=True):
    chat: Chat
    entry: Entry
    text: str


def decisions(transcript: Transcript) -> list[Decision]:
    """In order. Of a decision and its echo in the next message, the fuller is kept, since it has the reason."""
    found: list[tuple[Decision, frozenset[str]]] = []
    for entry, text in _stated(transcript.said):
        decision, terms = Decision(transcript.chat, entry, text), key_terms(text)
        if not terms:
            continue
        if not found or not _echoes(entry, terms, *found[-1]):
            found.append((decision, terms))
        elif len(terms) > len(found[-1][1]) or "option" in found[-1][1]:
            found[-1] = decision, terms
    return [decision for decision, _ in found]


def _echoes(entry: Entry, terms: frozenset[str], earlier: Decision, earlier_terms: frozenset[str]) -> bool:
    """The reply to "option 2" names the option, in words that the choice itself lacks."""
    names_option = "option" in earlier_terms and entry.role != earlier.entry.role
    return entry.turn - earlier.entry.turn <= 1 and (names_option or overlap(terms, earlier_terms) >= _REPEATED)


def _stated(said: Sequence[Statement]) -> Iterator[tuple[Entry, str]]:
    previous: list[Statement] = []
    for _, group in groupby(said, lambda statement: statement.entry.turn):
        message = list(group)
        texts = [text for statement in message if (text := _decision_text(statement))]
        yield from ((message[0].entry, text) for text in texts)
        if message[0].by_user and previous and not previous[0].by_user and not texts:
            yield from _answered(previous, message)
        previous = message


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


def _answered(offer: Sequence[Statement], reply: Sequence[Statement]) -> Iterator[tuple[Entry, str]]:
    """The user accepts what the agent recommended, or picks one side of its either-or question."""
    first, question = reply[0], offer[-1]
    if first.is_question or cues.UNSETTLED.search(first.wording):
        return
    if any(map(_is_assent, reply[:2])):
        advice = [each for each in offer if cues.RECOMMENDATION.search(each.wording) and not each.is_question]
        yield from ((first.entry, f"Agreed to: {each.text}") for each in advice[:1])
    elif question.is_question and " or " in question.wording and key_terms(first.text) & key_terms(question.text):
        yield first.entry, f"{question.text} {first.text}"
