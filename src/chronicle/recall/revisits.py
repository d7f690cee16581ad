"""What still holds: telling when a later conversation went back on the matter of a hit.

A remark on every hit would be ignored. So one sentence of the later conversation must both name the matter and
speak of a change, and the matter must be no everyday subject of the archive.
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
from chronicle.text.splitter import sentences, shorten
from chronicle.text.words import stem, subject_terms, terms

_TOP_HITS = 2
_MOST_TERMS = 5
_MOST_PAIRS = 3
_OPENED_PASSAGES = 3
_READ_CHARS = 4000
_EXCLAMATION_CHARS = 40
_QUOTED_CHARS = 160
_RARE_PASSAGES = 200  # A word is rare if it is in no more than this, or than the share below.
_RARE_SHARE = 0.01

_CHANGE = re.compile(
    r"\b(?:change of plans?|changed (?:my|our) minds?|on second thoughts?|scratch that"
    r"|after all(?=[.,!]|$)|no longer|any ?more"
    r"|revert(?:ed|ing)?|(?:roll(?:ed|ing)?|go(?:ing)?|went) back|(?:dropp|ditch|scrapp|abandon|revers)(?:ed|ing)"
    r"|(?:switch|mov|migrat)(?:ed|ing) (?:[\w-]+ ){0,6}(?:to|off|away|back)|replaced (?:[\w-]+ ){1,4}with"
    r"|stop(?:ped)? using|(?:ripped|took) out|got rid of|decided against)\b",
    re.IGNORECASE,
)
# Agents use these all day long to explain. From the user, they are a ruling.
_RULING = re.compile(
    r"\b(?:instead|actually|forget|undo|drop|ditch|scrap|abandon|remov(?:e|ed|ing)|rip out|get rid of|from now on"
    r"|(?:switch|move|migrate) (?:[\w-]+ ){0,6}(?:to|off|away|back)|replace (?:[\w-]+ ){1,4}with|rather than"
    r"|(?:don't|do not|won't|not|not going to) us(?:e|ing)|no more)\b|, not \w",
    re.IGNORECASE,
)
# The same two as phrases of the index, which narrows to them before any block is opened.
_CHANGE_WORDS = (
    "of plan,mind,second thought,scratch,after all,no longer,anymore,any more,revert,back,drop,ditch,scrap,abandon,"
    "reverse,switch,move,migrate,replace,stop using,ripped,took out,rid,decided against"
)
_RULING_WORDS = "instead,actually,forget,undo,remove,rip,from now on,rather,not,t use,no more"
_UNSETTLED = re.compile(
    r"\?$|\b(?:if|whether|maybe|could|might|would)\b"
    r"|(?:n't|\bnot|\bnever) (?:going to |been |be )?(?:drop|ditch|scrap|switch|mov|migrat|replac|re[mv]|forget)",
    re.IGNORECASE,
)
_NO_MATTER = frozenset(map(stem, (*GENERAL_WORDS, "decide", "choose", "chose", "choice", "pick", "vs")))


class _Matter(Struct, frozen=True):
    asked: list[str]  # The query's terms that the hit has.
    pairs: list[tuple[str, str]]  # The most telling pairs of them, or of one and a word of the title.

    def is_named_by(self, sentence: str) -> bool:
        said = set(terms(sentence))
        return 2 * len(said.intersection(self.asked)) >= len(self.asked) and any(map(said.issuperset, self.pairs))


def mark_revisited(archive: Archive, results: SearchResults) -> SearchResults:
    """Give the top hits of a ranked search their remarks."""
    commonness = cache(partial(_commonness, archive))
    for hit in results.hits[:_TOP_HITS]:
        if (
            hit.conversation.folder.project
            and not hit.remark
            and (matter := _matter(hit, results.terms, commonness)).pairs
        ):
            hit.remark = next(_remarks(archive, hit, matter), "")
    return results


def _matter(hit: Hit, query: frozenset[str], commonness: Callable[[str], float]) -> _Matter:
    title = subject_terms(hit.conversation.title)
    shown = [*subject_terms(f"{hit.match.text} {hit.exchange.text if hit.exchange else ''}"), *title]
    asked = [term for term in dict.fromkeys(shown) if term in query and term not in _NO_MATTER][:_MOST_TERMS]
    titled = [term for term in dict.fromkeys(title) if term not in query and term not in _NO_MATTER]
    # A query of one word is about what the title says.
    pairs = product(asked, titled[:_MOST_TERMS]) if len(asked) == 1 else combinations(asked, 2)
    rare = [pair for pair in pairs if min(map(commonness, pair)) < 1]
    return _Matter(asked, sorted(rare, key=lambda pair: sum(map(commonness, pair)))[:_MOST_PAIRS])


def _remarks(archive: Archive, hit: Hit, matter: _Matter) -> Iterator[str]:
    said_at = hit.match.message.time or hit.conversation.ended
    # The filters chose the hit; what overturned it may lie outside them.
    later = later_in_project(archive, hit.conversation, said_at)
    for passage in _passages(archive, later, matter, said_at):
        for message in archive.block_messages(
            passage.block, range(passage.first, passage.last + 1), wanted=_may_reverse
        ):
            sentence = _reversal(message, matter)
            if sentence and sentence not in hit.match.message.text and not _is_copy(archive, hit, message):
                for conversation in archive.by_row([passage.conversation]).values():
                    day, quote = local_day(message.time or conversation.ended), shorten(sentence, _QUOTED_CHARS)
                    yield f'Revisited on {day} in {conversation.id} [{message.number}]: "{quote}"'


def _passages(archive: Archive, within: Condition, matter: _Matter, after: float | None) -> list[bm25.Passage]:
    """The latest come first, since the last word is the one that holds."""
    near = " OR ".join(f"NEAR({match_phrase(one)} {match_phrase(other)}, 12)" for one, other in matter.pairs)
    found = bm25.latest_dialogue(archive, near, within, after, _OPENED_PASSAGES + 1)
    if len(found) <= _OPENED_PASSAGES:
        return found
    # The words of change are many and costly to look up, so they serve only where there is a choice to make.
    changing = f"({near}) AND ({_any_of(_CHANGE_WORDS)} OR user : ({_any_of(_RULING_WORDS)}))"
    return bm25.latest_dialogue(archive, changing, within, after, _OPENED_PASSAGES)


@cache
def _any_of(phrases: str) -> str:
    return " OR ".join(match_phrase(*terms(each)) for each in phrases.split(","))


def _may_reverse(message: Message) -> bool:
    return message.is_dialogue and _speaks_of_change(message.text[:_READ_CHARS], message.role)


def _speaks_of_change(text: str, role: Role) -> bool:
    return bool(_CHANGE.search(text) or (role == "user" and _RULING.search(text)))


def _reversal(message: NumberedMessage, matter: _Matter) -> str:
    said = [each for each in sentences(message.text[:_READ_CHARS]) if not _UNSETTLED.search(each)]
    # "Forget Redis. The queue stays in Postgres."
    joined = [" ".join(pair) for pair in pairwise(said) if len(pair[0]) <= _EXCLAMATION_CHARS]
    for sentence in (*said, *joined):
        if matter.is_named_by(sentence) and _speaks_of_change(sentence, message.role):
            return sentence
    return ""


def _commonness(archive: Archive, term: str) -> float:
    """Up to 1, which is an everyday word."""
    most = max(_RARE_PASSAGES, int(archive.passage_count * _RARE_SHARE))
    return bm25.count_matches(archive, match_phrase(term), most) / most


def _is_copy(archive: Archive, hit: Hit, message: NumberedMessage) -> bool:
    """A fork repeats what its parent said, which is no news."""
    return any(each.text == message.text for each in archive.dialogue(hit.conversation, message.turn, message.turn))
