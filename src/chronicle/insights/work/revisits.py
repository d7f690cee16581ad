"""What still holds: telling when a later conversation went back on the matter of a hit.

A remark on every hit would be ignored. So one sentence of the later conversation must both name the matter and
speak of a change, and the matter must be no everyday subject of the archive.
"""

import re
from collections.abc import Iterator
from itertools import combinations, pairwise

from msgspec import Struct

from chronicle.archive.filters import condition
from chronicle.archive.passages import PassageKind
from chronicle.archive.reading import EVERYTHING, Archive, Entry
from chronicle.insights.english import GENERAL_WORDS
from chronicle.insights.work.finding import chats_at, in_project
from chronicle.search.hits import Hit, Results
from chronicle.search.query import match_phrase
from chronicle.search.scope import Scope
from chronicle.text.dates import local_day
from chronicle.text.splitter import sentences, shorten
from chronicle.text.stopwords import subject_terms
from chronicle.text.words import stem, terms

_TOP_HITS = 3
_MOST_TERMS = 5
_OPENED_PASSAGES = 8
_READ_CHARS = 4000
_QUOTED_CHARS = 160
_RARE_PASSAGES = 30  # A word is rare if it is in no more than this, or than the share below.
_RARE_SHARE = 0.01

_CHANGE = re.compile(
    r"\b(?:change of plans?|changed (?:my|our) minds?|on second thoughts?|scratch that|after all|no longer|any ?more"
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
_UNSETTLED = re.compile(
    r"\?$|\b(?:if|whether|maybe|could|might|would)\b"
    r"|(?:n't|\bnot|\bnever) (?:going to |been |be )?(?:drop|ditch|scrap|switch|mov|migrat|replac|re[mv]|forget)",
    re.IGNORECASE,
)
_NO_MATTER = frozenset(map(stem, (*GENERAL_WORDS, "decide", "choose", "chose", "choice", "pick", "vs")))


class _Matter(Struct, frozen=True):
    asked: list[str]  # The query's terms that the hit has.
    titled: list[str]  # What a query of one word is about there.

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return [*combinations(self.asked, 2), *((one, other) for one in self.asked for other in self.titled)]

    def named_by(self, sentence: str) -> set[str]:
        said = set(terms(sentence))
        asked = said.intersection(self.asked)
        named = asked | said.intersection(self.titled)
        return named if len(named) >= 2 and 2 * len(asked) >= len(self.asked) else set()


def mark_revisited(archive: Archive, results: Results) -> Results:
    """Give the top hits of a ranked search their remarks."""
    for hit in results.hits[:_TOP_HITS]:
        matter = _matter(hit, results.terms)
        if matter.pairs and hit.chat.folder.project and not hit.remark:
            hit.remark = next(_remarks(archive, hit, matter), "")
    return results


def _matter(hit: Hit, query: frozenset[str]) -> _Matter:
    title = subject_terms(hit.chat.title)
    shown = [*subject_terms(f"{hit.match.text} {hit.exchange.text if hit.exchange else ''}"), *title]
    asked = [term for term in dict.fromkeys(shown) if term in query and term not in _NO_MATTER][:_MOST_TERMS]
    titled = [term for term in dict.fromkeys(title) if term not in query and term not in _NO_MATTER]
    return _Matter(asked, titled[:_MOST_TERMS] if len(asked) == 1 else [])


def _remarks(archive: Archive, hit: Hit, matter: _Matter) -> Iterator[str]:
    said_at = hit.match.entry.time or hit.chat.ended
    later = in_project(archive, hit.chat.folder.project) & condition(
        "c.ended > ? AND c.row != ?", said_at, hit.chat.row
    )
    # The filters chose the hit; what overturned it may lie outside them.
    scope = Scope(archive, EVERYTHING, later & condition("NOT c.scripted"))
    for row, block, first, last in _passages(scope, matter, said_at):
        for entry in archive.block_entries(block, range(first, last + 1), wanted=lambda each: each.is_dialogue):
            if (sentence := _reversal(archive, entry, matter)) and not _is_copy(archive, hit, entry):
                for chat in chats_at(archive, [row]).values():
                    day, quote = local_day(entry.time or chat.ended), shorten(sentence, _QUOTED_CHARS)
                    yield f'Revisited on {day} in {chat.id} [{entry.number}]: "{quote}"'


def _passages(scope: Scope, matter: _Matter, after: float | None) -> list[tuple[int, int, int, int]]:
    """The latest come first, since the last word is the one that holds."""
    db, where = scope.archive.db, scope.conversations
    if not db.execute(f"SELECT 1 FROM conversations c WHERE {where.sql}", where.values).fetchone():
        return []
    near = " OR ".join(f"NEAR({match_phrase(one)} {match_phrase(other)}, 12)" for one, other in matter.pairs)
    inside = scope.passages & condition("p.kind = ? AND ifnull(p.time > ?, 1)", PassageKind.DIALOGUE.value, after)
    query = f"""
        SELECT conversation, block, first, last FROM passage_index CROSS JOIN passages p ON p.id = passage_index.rowid
        WHERE passage_index MATCH ? AND {inside.sql} ORDER BY p.time DESC LIMIT ?"""
    return db.execute(query, (near, *inside.values, _OPENED_PASSAGES)).fetchall()


def _reversal(archive: Archive, entry: Entry, matter: _Matter) -> str:
    said = [each for each in sentences(entry.text[:_READ_CHARS]) if not _UNSETTLED.search(each)]
    # "Forget Redis. The queue stays in Postgres."
    joined = [both for pair in pairwise(said) if len(both := " ".join(pair)) <= _QUOTED_CHARS]
    for sentence in (*said, *joined):
        changes = _CHANGE.search(sentence) or (entry.role == "user" and _RULING.search(sentence))
        if changes and any(_is_rare(archive, term) for term in matter.named_by(sentence)):
            return sentence
    return ""


def _is_rare(archive: Archive, term: str) -> bool:
    (total,) = archive.db.execute("SELECT max(id) FROM passages").fetchone()
    most = max(_RARE_PASSAGES, int(total * _RARE_SHARE))
    beyond = "SELECT 1 FROM passage_index WHERE passage_index MATCH ? LIMIT 1 OFFSET ?"
    return archive.db.execute(beyond, (match_phrase(term), most)).fetchone() is None


def _is_copy(archive: Archive, hit: Hit, entry: Entry) -> bool:
    """A fork repeats what its parent said, which is no news."""
    return any(each.text == entry.text for each in archive.dialogue(hit.chat, entry.turn, entry.turn))
