"""Putting a later decision or correction before what it overruled.

Coding conversations speak of changes all the time, and a false alarm misleads. So one firm sentence must both name most
of the query and give up its subject.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from msgspec import Struct

from chronicle.archive.bm25 import Passage
from chronicle.archive.conditions import with_rows
from chronicle.archive.passages import PassageKind
from chronicle.archive.reading import Archive
from chronicle.archive.scope import SearchScope
from chronicle.model import ConversationInfo, Message, NumberedMessage
from chronicle.search.confidence import coverage, subject_weights
from chronicle.search.hits import RankedQuery, sections_for
from chronicle.search.query import Query
from chronicle.search.results import Hit, Quote, Section
from chronicle.search.snippets import add_exchange
from chronicle.text.dates import local_day
from chronicle.text.splitter import shorten
from chronicle.text.statements import statements
from chronicle.text.words import terms

_CHECKED_HITS = 2
_MIN_COVERAGE = 0.62
_MIN_COVERAGE_FOR_PRESENT = 0.4  # Of the user's own ruling, when the query asks how things stand.
_MIN_RELATIVE_SCORE = 0.25
_MAX_PASSAGES = 5
_MAX_PROMPT_CHARS = 1200  # A longer prompt is a pasted plan, log or review, and not the user's own ruling.
_MAX_REPLY_CHARS = 4000
_MAX_LEAD_IN_CHARS = 40
_MAX_QUOTE_CHARS = 450
_MAX_REMARK_CHARS = 160

_CHANGE_OF_COURSE = re.compile(r"\b(?:change of plans?|changed (?:my|our) minds?|on second thoughts?|scratch that)\b")
# These two end where the thing that is given up begins.
_GAVE_UP = re.compile(
    r"\b(?:i|we)(?:'ve|'re|'m| have| are| am)? (?:now )?(?:reverted|(?:dropp|ditch|scrapp|abandon)(?:ed|ing)"
    r"|decided against|no longer us(?:e|ing)|stopped using"
    r"|(?:switch|mov|migrat)(?:ed|ing) (?:[\w-]+ ){0,6}?(?:from|off)) "
)
_GIVE_UP = re.compile(
    r"\b(?:forget(?: about)?|undo|revert|drop|ditch|scrap|abandon|remove|rip out|get rid of|replace|instead of|no more"
    r"|(?:switch|move|migrate|change) (?:\S+ ){0,6}?(?:from|off)|(?:don't|do not|won't|stop) us(?:e|ing)) |, not "
)
_END_OF_OBJECT = re.compile(
    r"[,;:!?(]|\.(?!\w)|$| (?:from|in|of|for|to|with|on|at|and|but|so|as|because|since|entirely|completely|any ?more)\b"
)
_PRONOUNS = terms("it that this")
_TENTATIVE = re.compile(
    r"\b(?:if|whether|maybe|could|might|would)\b"
    r"|(?:n't|\bnot|\bnever) (?:going to |been |be )?(?:drop|ditch|scrap|switch|mov|migrat|replac|re[mv]|forget|chang)"
)
_OBJECTION = re.compile(r"\W*(?:no(?:pe)?[,.! -]|don'?t (?!forget|worry)|do not |that(?:'s| is) not )", re.IGNORECASE)
_REJECTION = re.compile(
    r"\W*(?:no\W+)?(?:that(?:'s| is) (?:wrong|not (?:true|right))|wrong\b|(?:please )?(?:revert|undo)\b)", re.IGNORECASE
)


class _Reversal(Struct, frozen=True):
    conversation: ConversationInfo
    message: NumberedMessage
    sentence: str


def put_latest_first(ranked: RankedQuery, hits: list[Hit], passages: Sequence[Passage]) -> list[Hit]:
    """Mark the top hits that were overruled, and put what overruled the first one before it.

    `passages` are the query's best matches in any conversation.
    """
    weights = subject_weights(ranked.query, ranked.stats)
    reversals = [_mark(ranked.scope, hit, passages, ranked.query, weights) for hit in hits[:_CHECKED_HITS]]
    if (reversal := reversals[0]) is None or not _is_in_scope(ranked.scope, reversal.conversation, reversal.message):
        return hits
    row, quote = reversal.conversation.row, _quote(reversal.message, reversal.sentence)
    also_in = next((hit.also_in for hit in hits if hit.conversation.row == row), [])
    latest = Hit(reversal.conversation, hits[0].score, quote, also_in=also_in)
    add_exchange(ranked.scope.archive, latest)
    since = (each for each in sections_for(ranked, latest, 0) if each.message.position > quote.message.position)
    latest.sections = [Section.whole(quote.message, quote.text), *since]
    return [latest, *(hit for hit in hits if hit.conversation.row != row)]


def _mark(
    scope: SearchScope, hit: Hit, passages: Iterable[Passage], query: Query, weights: Mapping[str, float]
) -> _Reversal | None:
    """Give the hit its correction or remark. Return the reversal, if that is in another conversation."""
    best = [section.message for section in hit.sections[:2]] or [hit.match.message]
    stated = min(best, key=lambda message: message.position)  # The other may be the very correction.
    reversal = _find_reversal(scope.archive, hit, stated, passages, query, weights)
    if reversal and reversal.conversation.row != hit.conversation.row:
        day = local_day(reversal.message.time or reversal.conversation.ended)
        sentence = shorten(reversal.sentence, _MAX_REMARK_CHARS)
        hit.remark = f'Revisited on {day} in {reversal.conversation.id} [{reversal.message.number}]: "{sentence}"'
        return reversal
    message = reversal.message if reversal else _objection(scope.archive, hit.conversation, stated, weights)
    if message and _is_in_scope(scope, hit.conversation, message):
        hit.correction = _quote(message, reversal.sentence if reversal else message.text)
    return None


def _is_in_scope(scope: SearchScope, conversation: ConversationInfo, message: NumberedMessage) -> bool:
    is_selected = scope.archive.conversations(also=scope.conversations & with_rows([conversation.row]))
    return bool(is_selected) and scope.filters.includes(message) and message.position in scope.positions(conversation)


def _quote(message: NumberedMessage, sentence: str) -> Quote:
    """All of a short message, or else the sentence."""
    return Quote(
        message, shorten(message.text if len(message.text) <= _MAX_QUOTE_CHARS else sentence, _MAX_QUOTE_CHARS)
    )


def _find_reversal(
    archive: Archive,
    hit: Hit,
    stated: NumberedMessage,
    passages: Iterable[Passage],
    query: Query,
    weights: Mapping[str, float],
) -> _Reversal | None:
    """The last change of course in the hit's conversation or project."""
    later = _later_passages(passages, hit.conversation, stated)
    conversations = archive.by_row(passage.conversation for passage in later) if later else {}
    for passage in later:
        conversation = conversations.get(passage.conversation)
        if not conversation or not _may_overrule(conversation, hit.conversation):
            continue
        is_own = conversation.row == hit.conversation.row
        positions = range(max(passage.first, stated.position + 1 if is_own else 0), passage.last + 1)
        for message in archive.block_messages(passage.block, positions, wanted=_may_announce):
            sentence = _announcement(message, query, weights)
            if sentence and sentence not in stated.text and (is_own or not _is_inherited(archive, hit, message)):
                return _Reversal(conversation, message, sentence)
    return None


def _objection(
    archive: Archive, conversation: ConversationInfo, stated: NumberedMessage, subject: Mapping[str, float]
) -> NumberedMessage | None:
    """The user's next message, if it rejects this one of the assistant's. A "no" to a question disputes nothing."""
    if stated.role != "assistant" or stated.aside or stated.text.rstrip().endswith("?"):
        return None
    for reply in archive.dialogue(conversation, stated.turn + 1, stated.turn + 1):
        is_on_subject = not subject.keys().isdisjoint(terms(reply.text[:_MAX_QUOTE_CHARS]))
        if reply.role == "user" and (_REJECTION.match(reply.text) or (is_on_subject and _OBJECTION.match(reply.text))):
            return reply
    return None


def _later_passages(passages: Iterable[Passage], own: ConversationInfo, stated: NumberedMessage) -> list[Passage]:
    """The best matches that come after the message, newest first, because the latest decision is the one in force."""
    ranked = sorted((each for each in passages if each.kind == PassageKind.DIALOGUE), key=lambda each: -each.score)
    after = stated.time or own.ended or 0
    later = [
        each
        for each in ranked
        if each.score >= _MIN_RELATIVE_SCORE * ranked[0].score
        if (each.last > stated.position if each.conversation == own.row else (each.time or 0) > after)
    ]
    return sorted(later[:_MAX_PASSAGES], key=lambda each: (each.time or 0, each.first), reverse=True)


def _may_overrule(later: ConversationInfo, earlier: ConversationInfo) -> bool:
    project = earlier.folder.project
    return later.row == earlier.row or (bool(project) and later.folder.project == project and not later.scripted)


def _may_announce(message: Message) -> bool:
    return message.is_dialogue and len(message.text) <= (
        _MAX_PROMPT_CHARS if message.role == "user" else _MAX_REPLY_CHARS
    )


def _announcement(message: NumberedMessage, query: Query, weights: Mapping[str, float]) -> str:
    """The message's sentence that announces a change to the query's subject, if it has one."""
    by_user = message.role == "user"
    # Agents say "remove" and "instead of" constantly to explain things, so those count only from the user.
    verbs = (_GAVE_UP, _GIVE_UP) if by_user else (_GAVE_UP,)
    lowered = message.text.lower().replace("’", "'")
    if not any(cue.search(lowered) for cue in (_CHANGE_OF_COURSE, *verbs)):
        return ""
    needed = _MIN_COVERAGE_FOR_PRESENT if by_user and query.asks_for_present else _MIN_COVERAGE
    for text, wording in _firm_sentences(message):
        objects = (_object_at(found.end(), text, wording) for verb in verbs for found in verb.finditer(wording))
        if coverage(weights, terms(text)) >= needed and (
            _CHANGE_OF_COURSE.search(wording) or any(each in weights or each in _PRONOUNS for each in objects)
        ):
            return text
    return ""


def _object_at(start: int, text: str, wording: str) -> str:
    """The term of a verb's object, which is its last word: "remove the queue's logging" doesn't give up the queue."""
    end = _END_OF_OBJECT.search(wording, start)
    last = text[start : end.start() if end else None].split()[-1:]
    return next((term for word in last for term in terms(word)), "")


def _firm_sentences(message: NumberedMessage) -> Iterator[tuple[str, str]]:
    """Each sentence that is neither a question nor a guess, with its wording."""
    firm = [each for each in statements(message) if not each.is_question and not _TENTATIVE.search(each.wording)]
    yield from ((each.text, each.wording) for each in firm)
    # A short sentence is also read together with the next one, as in "Forget Redis. The queue stays in Postgres."
    for first, second in pairwise(firm):
        if len(first.text) <= _MAX_LEAD_IN_CHARS:
            yield f"{first.text} {second.text}", f"{first.wording} {second.wording}"


def _is_inherited(archive: Archive, hit: Hit, message: NumberedMessage) -> bool:
    """Whether the message is also in the hit's own conversation, as it is when the later one is a fork of it."""
    return any(each.text == message.text for each in archive.dialogue(hit.conversation, message.turn, message.turn))
