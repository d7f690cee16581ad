"""Searching one conversation with BM25, using that conversation's own word statistics."""

from collections.abc import Iterable, Iterator, Sequence

from chronicle.activity.writing import subagent_report, written_text
from chronicle.archive.bm25 import idf
from chronicle.archive.passages import is_chronicle_call
from chronicle.model import NumberedMessage
from chronicle.search.query import Query
from chronicle.search.results import Section
from chronicle.search.sections import rank_sections, sections_of
from chronicle.text.words import terms

_K1, _B = 1.5, 0.85


def best_sections(messages: Sequence[NumberedMessage], query: Query, prose_first: bool) -> list[Section]:
    """The sections of the messages that bear on the query, best first.

    With `prose_first`, commands, tool output and thinking are searched only if the prose lacks half of the query.
    """
    if prose_first:
        sections, found = _search(_prose(messages), query)
        if 2 * found > len(query.words):
            return sections
    return _search(((each, each.text) for each in messages if not is_chronicle_call(each)), query)[0]


def _prose(messages: Iterable[NumberedMessage]) -> Iterator[tuple[NumberedMessage, str]]:
    for each in messages:
        if text := each.text if each.kind in ("text", "summary") else written_text(each) or subagent_report(each):
            yield each, text


def _search(texts: Iterable[tuple[NumberedMessage, str]], query: Query) -> tuple[list[Section], int]:
    """The ranked sections, and how many of the query's terms occur at all."""
    sections = sections_of(texts)
    documents = [terms(section.text) for section in sections]
    if not any(documents):
        return [], 0

    from rank_bm25 import BM25Okapi

    ranker = BM25Okapi(documents, k1=_K1, b=_B)
    counts = {term: sum(term in found for found in ranker.doc_freqs) for term in query.words}
    # The library's IDF is zero or negative for a term in half of the sections, which short conversations have.
    ranker.idf = {term: idf(count, len(sections)) for term, count in counts.items() if count}
    return rank_sections(sections, ranker.get_scores(list(ranker.idf)).tolist(), query), len(ranker.idf)
