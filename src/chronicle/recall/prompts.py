"""The earlier conversations that bear on a prompt, for a hook to mention unasked.

Most prompts have a best match, and few have a useful one. So a match that search trusts is not enough: there must also
be a sign that the prompt is about that very work.
"""

import re
from collections.abc import Iterable, Sequence

from chronicle.archive import bm25
from chronicle.archive.conditions import REAL_CONVERSATION
from chronicle.archive.filters import NO_FILTERS
from chronicle.archive.naming import current_conversation
from chronicle.archive.reading import Archive
from chronicle.archive.scope import SearchScope
from chronicle.archive.select import in_project, matching_rows
from chronicle.archive.sequels import outside_thread
from chronicle.search import confidence, hits
from chronicle.search.query import parse_query
from chronicle.search.ranked import Search, visible_stats
from chronicle.search.results import Hit
from chronicle.text.english import GENERAL_TERMS, matter_terms
from chronicle.text.titles import carried_plan
from chronicle.text.words import terms

_MAX_HITS = 3
_MAX_PROMPT_CHARS = 2000  # The turn waits for the search, and the rest of a longer prompt is pasted.
_MIN_SUBJECT_TERMS = 4
_MIN_RIVAL_SCORE = 0.75  # Of the best hit's.
_MIN_RARE_PAIRS = 3
# Words are rare if this few conversations have them, and no more than one in ten.
_MAX_RARE_CONVERSATIONS = 3
_RARE_SHARE = 0.1

# An identifier, a path, a ticket, a branch or a flag.
_NAME = re.compile(r"\b(?:[^\W_]+(?:[-_/.]+[^\W_]+)+|[A-Za-z]+[a-z][A-Z]\w+)|(?<=--)\w+")
# "Try again", "remember to" and "we already have" are about the work in hand.
_REFERS_BACK = re.compile(
    r"\b(?:(?:tell me|explain|understand) again|earlier|previously|last (?:time|week)|yesterday"
    r"|(?:remember|remind me)(?! to\b)|we (?:already )?(?:discussed|decided|talked))\b",
    re.IGNORECASE,
)
_TYPED_CHARS = 500


def recall_for_prompt(archive: Archive, prompt: str) -> list[Hit]:
    """The best of the project's other threads, or nothing."""
    query = parse_query(archive.mask(prompt[:_MAX_PROMPT_CHARS]))
    subject = query.words.keys() - GENERAL_TERMS - confidence.ASKING_TERMS - query.date_terms
    # The best match for an approved plan, or for an app's own notice in a tag, is the work that produced it.
    if len(subject) < _MIN_SUBJECT_TERMS or carried_plan(prompt) or prompt.startswith("<"):
        return []
    others = in_project(archive, archive.here.project) & REAL_CONVERSATION
    if own := current_conversation(archive):
        others &= outside_thread(own)
    scope = SearchScope(archive, NO_FILTERS, others)
    search = Search(scope, query, visible_stats(scope, query), _MAX_HITS, by_meaning=False)
    if hits.is_weak(search.ranked) or not _is_about_the_best(search.ranked):
        return []
    found = search.run(newest=False).hits
    return [hit for hit in found if hit.score >= _MIN_RIVAL_SCORE * found[0].score]


def _is_about_the_best(ranked: hits.RankedQuery) -> bool:
    """Whether the prompt refers to earlier work, is nearly all in one passage, or shares a rare name or wording."""
    query, scope, best = ranked.query, ranked.scope, ranked.candidates[0]
    if _REFERS_BACK.search(query.text[:_TYPED_CHARS]):
        return True
    subject = confidence.subject_weights(query, ranked.stats)
    if confidence.coverage(subject, hits.best_terms(ranked, best)) >= confidence.ENOUGH_COVERAGE:
        return True
    total = len(matching_rows(scope.archive, NO_FILTERS, scope.also))
    most = max(1, min(_MAX_RARE_CONVERSATIONS, _RARE_SHARE * total))

    def count_rare(phrases: Iterable[Sequence[str]]) -> int:
        """How many of the phrases are in the best conversation and in hardly any other."""
        having = (bm25.matching_conversations(scope, bm25.match_phrase(*phrase)) for phrase in phrases)
        return sum(best.row in rows and len(rows) <= most for rows in having)

    names = {tuple(terms(name)) for name in _NAME.findall(query.text) if matter_terms(name)}
    pairs = (pair for pair in query.pairs if not query.has_part(pair))
    return count_rare(names) > 0 or count_rare(pairs) >= _MIN_RARE_PAIRS
