"""Warning that a later conversation reversed what a search hit says.

Agents would ignore a warning that appeared on every hit. So one sentence of the later conversation must both name the
hit's subject and speak of a change, and the subject must be rare in the archive.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import combinations, pairwise, product

from msgspec import Struct

from chronicle.archive import bm25
from chronicle.archive.bm25 import match_phrase
from chronicle.archive.conditions import Condition
from chronicle.archive.reading import Archive
from chronicle.archive.select import later_in_project
from chronicle.model import Message, NumberedMessage, Role
from chronicle.search.results import Hit, SearchResults
from chronicle.text.dates import local_day
from chronicle.text.english import GENERAL_WORDS
from chronicle.text.splitter import shorten, split_into_sentences
from chronicle.text.words import stem, subject_terms, terms

_TOP_HITS = 2
_MAX_TERMS = 5
_MAX_PAIRS = 3
_MAX_PASSAGES = 3
_MAX_MESSAGE_CHARS = 4000
_MAX_LEAD_IN_CHARS = 40
_MAX_QUOTE_CHARS = 160
# A term is rare if it is below either of these: a number of passages, or a share of all passages.
_RARE_PASSAGES = 200
_RARE_SHARE = 0.01

_CHANGE = re.compile(
    r"\b(?:change of plans?|changed (?:my|our) minds?|on second thoughts?|scratch that"
    r"|after all(?=[.,!]|$)|no longer|any ?more"
    r"|revert(?:ed|ing)?|(?:roll(?:ed|ing)?|go(?:ing)?|went) back|(?:dropp|ditch|scrapp|abandon|revers)(?:ed|ing)"
    r"|(?:switch|mov|migrat)(?:ed|ing) (?:[\w-]+ ){0,6}(?:to|off|away|back)|replaced (?:[\w-]+ ){1,4}with"
    r"|stop(?:ped)? using|(?:ripped|took) out|got rid of|decided against)\b",
    re.IGNORECASE,
)
# Agents use these words constantly to explain things, so they signal a change of course only when the user says them.
_USER_CHANGE = re.compile(
    r"\b(?:instead|actually|forget|undo|drop|ditch|scrap|abandon|remov(?:e|ed|ing)|rip out|get rid of|from now on"
    r"|(?:switch|move|migrate) (?:[\w-]+ ){0,6}(?:to|off|away|back)|replace (?:[\w-]+ ){1,4}with|rather than"
    r"|(?:don't|do not|won't|not|not going to) us(?:e|ing)|no more)\b|, not \w",
    re.IGNORECASE,
)
# The words of those two patterns as index phrases, for narrowing the search before any message is read.
_CHANGE_WORDS = (
    "of plan,mind,second thought,scratch,after all,no longer,anymore,any more,revert,back,drop,ditch,scrap,abandon,"
    "reverse,switch,move,migrate,replace,stop using,ripped,took out,rid,decided against"
)
_USER_CHANGE_WORDS = "instead,actually,forget,undo,remove,rip,from now on,rather,not,t use,no more"
_TENTATIVE = re.compile(
    r"\?$|\b(?:if|whether|maybe|could|might|would)\b"
    r"|(?:n't|\bnot|\bnever) (?:going to |been |be )?(?:drop|ditch|scrap|switch|mov|migrat|replac|re[mv]|forget)",
    re.IGNORECASE,
)
_GENERAL_TERMS = frozenset(map(stem, (*GENERAL_WORDS, "decide", "choose", "chose", "choice", "pick", "vs")))


class _Subject(Struct, frozen=True):
    query_terms: list[str]  # The query's terms that the hit has.
    pairs: list[tuple[str, str]]  # The rarest pairs of those terms, or of the only one and a word of the hit's title.

    def is_named_by(self, sentence: str) -> bool:
        found = set(terms(sentence))
        has_half = 2 * len(found.intersection(self.query_terms)) >= len(self.query_terms)
        return has_half and any(map(found.issuperset, self.pairs))


def mark_revisited(archive: Archive, results: SearchResults) -> SearchResults:
    """Set the remark of each top hit that a later conversation reversed."""
    commonness = cache(partial(_commonness, archive))
    for hit in results.hits[:_TOP_HITS]:
        if hit.conversation.folder.project and not hit.remark:
            subject = _subject_of(hit, results.highlighter.terms, commonness)
            hit.remark = next(_remarks(archive, hit, subject), "") if subject.pairs else ""
    return results


def _subject_of(hit: Hit, query: frozenset[str], commonness: Callable[[str], float]) -> _Subject:
    title = subject_terms(hit.conversation.title)
    shown = [*subject_terms(f"{hit.match.text} {hit.exchange.text if hit.exchange else ''}"), *title]
    query_terms = [term for term in dict.fromkeys(shown) if term in query and term not in _GENERAL_TERMS][:_MAX_TERMS]
    title_terms = [term for term in dict.fromkeys(title) if term not in query and term not in _GENERAL_TERMS]
    # One word is too little to identify a subject, so the title completes it.
    pairs = product(query_terms, title_terms[:_MAX_TERMS]) if len(query_terms) == 1 else combinations(query_terms, 2)
    rare = [pair for pair in pairs if min(map(commonness, pair)) < 1]
    return _Subject(query_terms, sorted(rare, key=lambda pair: sum(map(commonness, pair)))[:_MAX_PAIRS])


def _remarks(archive: Archive, hit: Hit, subject: _Subject) -> Iterator[str]:
    hit_time = hit.match.message.time or hit.conversation.ended
    # The search's filters don't apply here: a reversal matters even if it is outside them.
    later = later_in_project(archive, hit.conversation, hit_time)
    for passage in _later_passages(archive, later, subject, hit_time):
        positions = range(passage.first, passage.last + 1)
        for message in archive.block_messages(passage.block, positions, wanted=_may_reverse):
            sentence = _reversing_sentence(message, subject)
            if sentence and sentence not in hit.match.message.text and not _is_inherited(archive, hit, message):
                for conversation in archive.by_row([passage.conversation]).values():
                    day, quote = local_day(message.time or conversation.ended), shorten(sentence, _MAX_QUOTE_CHARS)
                    yield f'Revisited on {day} in {conversation.id} [{message.number}]: "{quote}"'


def _later_passages(archive: Archive, within: Condition, subject: _Subject, after: float | None) -> list[bm25.Passage]:
    """Passages that name the subject, newest first, because the latest decision is the one in force."""
    near = " OR ".join(f"NEAR({match_phrase(one)} {match_phrase(other)}, 12)" for one, other in subject.pairs)
    found = bm25.latest_dialogue(archive, near, within, after, _MAX_PASSAGES + 1)
    if len(found) <= _MAX_PASSAGES:
        return found
    # The many change words are slow to look up, so use them only when there are too many passages to read.
    changing = f"({near}) AND ({_match_any(_CHANGE_WORDS)} OR user : ({_match_any(_USER_CHANGE_WORDS)}))"
    return bm25.latest_dialogue(archive, changing, within, after, _MAX_PASSAGES)


@cache
def _match_any(phrases: str) -> str:
    return " OR ".join(match_phrase(*terms(phrase)) for phrase in phrases.split(","))


def _may_reverse(message: Message) -> bool:
    return message.is_dialogue and _mentions_change(message.text[:_MAX_MESSAGE_CHARS], message.role)


def _mentions_change(text: str, role: Role) -> bool:
    return bool(_CHANGE.search(text) or (role == "user" and _USER_CHANGE.search(text)))


def _reversing_sentence(message: NumberedMessage, subject: _Subject) -> str:
    firm = [each for each in split_into_sentences(message.text[:_MAX_MESSAGE_CHARS]) if not _TENTATIVE.search(each)]
    # A short sentence is also read together with the next one, as in "Forget Redis. The queue stays in Postgres."
    joined = [" ".join(pair) for pair in pairwise(firm) if len(pair[0]) <= _MAX_LEAD_IN_CHARS]
    for sentence in (*firm, *joined):
        if subject.is_named_by(sentence) and _mentions_change(sentence, message.role):
            return sentence
    return ""


def _commonness(archive: Archive, term: str) -> float:
    """From 0 for an unknown term to 1 for any term that is not rare."""
    limit = max(_RARE_PASSAGES, int(archive.passage_count * _RARE_SHARE))
    return bm25.count_matches(archive, match_phrase(term), limit) / limit


def _is_inherited(archive: Archive, hit: Hit, message: NumberedMessage) -> bool:
    """Whether the message is also in the hit's own conversation, as it is when the later one is a fork of it."""
    return any(each.text == message.text for each in archive.dialogue(hit.conversation, message.turn, message.turn))
