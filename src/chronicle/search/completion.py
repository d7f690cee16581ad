"""Finishing the word that someone is still typing."""

import re

from chronicle.archive.filters import Filters
from chronicle.archive.reading import Archive
from chronicle.search import bulk, ranking, snippets
from chronicle.search.query import match_phrase
from chronicle.search.scope import Scope
from chronicle.text.stopwords import STOP_WORDS
from chronicle.text.words import is_unspaced, stem, words

_SHORTEST = 3
_LONGEST_ENDING = 7  # That stemming takes off, as in "organ-ization".
_CANDIDATES = 6
_SAMPLES = 4
_LAST_WORD = re.compile(r"(?<![^\W_])[^\W_]{1,40}\Z")


def completed(archive: Archive, text: str, filters: Filters) -> str:
    """The text, with a last word that occurs nowhere replaced by the commonest that starts so.

    The index only proposes: a word is taken from what the viewer can read, so that no secret is spelt out.
    """
    last = _LAST_WORD.search(text)
    typed = next(iter(words(last[0])), "") if last else ""
    if not last or len(typed) < _SHORTEST or typed in STOP_WORDS or is_unspaced(typed):
        return text
    scope = Scope(archive, filters)
    if _spellings(scope, stem(typed)):
        return text
    found = (word for term in _candidates(archive, typed) for word in _spellings(scope, term) if word.startswith(typed))
    word = next(found, "")
    if not word or any(bulk.messages_holding(scope, [typed], 1)):
        return text
    return text[: last.start()] + word


def _candidates(archive: Archive, typed: str) -> list[str]:
    """Terms that go on from what was typed, then those that it has already run past."""
    query = "SELECT term FROM passage_terms WHERE term > ? AND term < ? ORDER BY doc DESC LIMIT ?"
    longer = [term for (term,) in archive.db.execute(query, (typed, f"{typed}\U0010ffff", _CANDIDATES))]
    return longer + [typed[:-cut] for cut in range(1, _LONGEST_ENDING + 1) if len(typed) - cut >= _SHORTEST]


def _spellings(scope: Scope, term: str) -> list[str]:
    passages = ranking.matching(scope, match_phrase(term), _SAMPLES)
    quotes = (snippets.quote_passage(scope.archive, each, {term: 1}) for each in passages)
    return sorted({word for quote in quotes if quote for word in words(quote.text) if stem(word) == term}, key=len)
