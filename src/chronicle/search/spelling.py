"""The words of a query that occur nowhere, and those one edit away that do.

Only what the viewer can read counts, so no answer tells of private or masked text.
"""

import re
import string
from collections.abc import Iterator

from chronicle.archive import bm25
from chronicle.archive.bm25 import Passage, TermStats, match_phrase
from chronicle.archive.filters import Filters
from chronicle.archive.passages import PassageKind
from chronicle.archive.reading import Archive
from chronicle.archive.scope import SearchScope
from chronicle.search import bulk, snippets
from chronicle.search.query import Query
from chronicle.text.words import STOP_WORDS, is_unspaced, stem, words

_LENGTHS = range(5, 41)
_CHECKED_WORDS = 24
_MOST_MENDED = 4
_COUNTED_PASSAGES = 50
_READ_PASSAGES = 3


def unknown_words(anywhere: SearchScope, query: Query, rarity: TermStats) -> list[str]:
    """A date is no word: it may match by time alone."""
    dates = {word for period in query.periods for word in words(query.text[slice(*period.span)])}
    typed = {word for chunk in query.text.split(maxsplit=_CHECKED_WORDS)[:_CHECKED_WORDS] for word in words(chunk)}
    return [
        word
        for term, word in query.words.items()
        if word in typed and word not in dates and not is_unspaced(word)
        if not (rarity.counts[term] and (not anywhere.passages or _holding(anywhere, term, 1)))
        if not any(bulk.messages_holding(anywhere, [word], 3))
    ]


def corrections(scope: SearchScope, query: Query, unknown: list[str]) -> dict[str, str]:
    """For each unknown word that may be a slip, the word to seek in its place."""
    quoted = {term for phrase in query.phrases for term in phrase.terms}
    slips = [word for word in unknown if len(word) in _LENGTHS and word.isalpha() and stem(word) not in quoted]
    return {word: meant for word in slips[:_MOST_MENDED] if (meant := next(_neighbours(scope, word), None))}


def notes(unknown: list[str], corrections: dict[str, str]) -> list[str]:
    """So that a weak match isn't taken for a memory."""
    named = (f"{word} (searched for {corrections[word]} instead)" if word in corrections else word for word in unknown)
    return [f"Found nowhere: {', '.join(named)}."] if unknown else []


def _neighbours(scope: SearchScope, word: str) -> Iterator[str]:
    """The commonest first, and those of tool output last.

    Asking the index for each possible edit takes the same time however many words it holds.
    """
    edits = _edits(word) - STOP_WORDS
    terms = bm25.indexed_terms(scope.archive, {stem(edit) for edit in edits})
    found = [(term, _holding(scope, term, _COUNTED_PASSAGES)) for term in terms]
    for term, passages in sorted(found, key=lambda each: -len(each[1])):
        for passage in passages[:_READ_PASSAGES]:
            # Very different words can share a stem, so the text decides.
            written = [each for each in words(_text(scope, passage)) if stem(each) == term and each not in STOP_WORDS]
            yield from (each for each in written if each in edits)
            yield from (each for each in written if edits & {each + "s", each.removesuffix("s")})
    yield from (
        edit
        for edit in bm25.indexed_terms(scope.archive, edits, in_tool_output=True)
        if any(bulk.messages_holding(scope, [edit], 3))
    )


def _edits(word: str) -> set[str]:
    """A letter dropped, added or changed, or two swapped."""
    alphabet = set(string.ascii_lowercase)
    for block in {ord(letter) & ~0x7F for letter in word if not letter.isascii()}:
        alphabet.update(letter for letter in map(chr, range(block, block + 0x80)) if words(letter) == [letter])
    edits: set[str] = set()
    for at in range(len(word) + 1):
        head, tail = word[:at], word[at:]
        edits.update((head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]))
        edits.update(head + letter + rest for letter in alphabet for rest in (tail, tail[1:]))
    return edits - {word}


def _holding(scope: SearchScope, term: str, limit: int) -> list[Passage]:
    return bm25.matching_passages(scope, match_phrase(term), limit)


def _text(scope: SearchScope, passage: Passage) -> str:
    if passage.kind == PassageKind.TITLE:
        return " ".join(conversation.title for conversation in scope.archive.by_row([passage.conversation]).values())
    return " ".join(text for _, text in snippets.texts_of(scope.archive, passage))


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
    scope = SearchScope(archive, filters)
    if _spellings(scope, stem(typed)):
        return text
    found = (word for term in _candidates(archive, typed) for word in _spellings(scope, term) if word.startswith(typed))
    word = next(found, "")
    if not word or any(bulk.messages_holding(scope, [typed], 1)):
        return text
    return text[: last.start()] + word


def _candidates(archive: Archive, typed: str) -> list[str]:
    """Terms that go on from what was typed, then those that it has already run past."""
    longer = bm25.terms_starting_with(archive, typed, _CANDIDATES)
    return longer + [typed[:-cut] for cut in range(1, _LONGEST_ENDING + 1) if len(typed) - cut >= _SHORTEST]


def _spellings(scope: SearchScope, term: str) -> list[str]:
    passages = bm25.matching_passages(scope, match_phrase(term), _SAMPLES)
    quotes = (snippets.quote_passage(scope.archive, each, {term: 1}) for each in passages)
    return sorted({word for quote in quotes if quote for word in words(quote.text) if stem(word) == term}, key=len)
