"""Combining the scores of passages into scores of conversations."""

import time
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from chronicle.archive import bm25, select
from chronicle.archive.bm25 import Passage, TermStats
from chronicle.archive.reading import Archive
from chronicle.search.ranking import COMMON_PASSAGES, rarest_terms, rarity
from chronicle.text.periods import NamedPeriod
from chronicle.text.words import terms

_PASSAGE_WEIGHTS = (1.0, 0.2, 0.05)  # Of a conversation's best, second and third passage.
_WHOLE_WEIGHT = 0.4
_WHOLE_K1 = 0.6
_TITLE_WEIGHT = 0.35
_RESCORED_CONVERSATIONS = 20
_DATE_WEIGHT = 1.0
_DATE_HALF_LIFE_DAYS = 3
_PRESENT_WEIGHT = 0.2
_MIN_CLOSE_SCORE = 0.85
_MIN_SCORE_FOR_NEWEST = 0.4
_CURRENT_PROJECT_BOOST = 1.1
_SCRIPTED_WEIGHT = 0.85
_DAY = 24 * 3600


class Candidate(Struct):
    """A conversation that may become a hit."""

    row: int
    score: float
    passages: list[Passage]  # Those that match by words, best first.
    nearest: Passage | None = None  # The one whose embedding is nearest to the query's.
    ended: float = 0


def best_first(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: (-candidate.score, -candidate.ended))


def newest_first(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Those that match poorly are left out, or any new conversation with one of the words would lead."""
    least = _MIN_SCORE_FOR_NEWEST * max((candidate.score for candidate in candidates), default=0)
    return sorted((each for each in candidates if each.score >= least), key=lambda each: -each.ended)


def count_by_conversation(archive: Archive, stats: TermStats) -> dict[str, Mapping[int, int]]:
    """For each of the rarer terms, how many passages of each conversation contain it."""
    rare = (term for term in rarest_terms(stats) if stats.counts[term] <= COMMON_PASSAGES)
    return {term: bm25.passages_per_conversation(archive, term) for term in rare}


def score_by_words(
    archive: Archive, passages: Iterable[Passage], weights: Mapping[str, float], counts: Mapping[str, Mapping[int, int]]
) -> list[Candidate]:
    """Score each conversation by its best passages, its text as a whole and its title. The best gets 1."""
    by_row: dict[int, list[Passage]] = {}
    for passage in sorted(passages, key=lambda passage: -passage.score):
        by_row.setdefault(passage.conversation, []).append(passage)
    sums = {
        row: sum(weight * passage.score for weight, passage in zip(_PASSAGE_WEIGHTS, group, strict=False))
        for row, group in by_row.items()
    }
    scores = _normalize(sums)
    leaders = sorted(scores, key=scores.__getitem__, reverse=True)[:_RESCORED_CONVERSATIONS]
    for row, score in _normalize(_whole_scores(archive, leaders, counts)).items():
        scores[row] += _WHOLE_WEIGHT * score
    total = sum(weights.values()) or 1
    for row, title in select.titles(archive, leaders).items():
        scores[row] += _TITLE_WEIGHT * sum(weights[term] for term in weights.keys() & terms(title)) / total
    return [Candidate(row, score, by_row[row]) for row, score in _normalize(scores).items()]


def prefer_later(candidates: Sequence[Candidate]) -> None:
    """For a question about how things stand now: of the close rivals for first place, raise the later ones."""
    best = max((candidate.score for candidate in candidates), default=0)
    rivals = [each for each in candidates if each.score >= _MIN_CLOSE_SCORE * best]
    rivals.sort(key=lambda each: (each.passages[0].time if each.passages else None) or each.ended)
    for place, rival in enumerate(rivals[1:], start=1):
        rival.score += _PRESENT_WEIGHT * best * place / (len(rivals) - 1)


def apply_boosts(archive: Archive, candidates: Sequence[Candidate], periods: Sequence[NamedPeriod]) -> None:
    """Adjust the scores for a date in the query, recency, the current project and scripted runs.

    Only the date counts for much. Recency is worth at most a tenth, because more would bury old answers.
    """
    by_row, now = {candidate.row: candidate for candidate in candidates}, time.time()
    for row, folder, started, ended, scripted in select.ranking_details(archive, by_row):
        candidate = by_row[row]
        candidate.ended = ended or 0
        if periods:
            candidate.score += _DATE_WEIGHT * _date_closeness(candidate, started, periods)
        candidate.score *= 0.9 + 0.1 * 0.5 ** (max(0, now - candidate.ended) / _DAY / 30)
        if (project := archive.folders[folder].project) and project == archive.here.project:
            candidate.score *= _CURRENT_PROJECT_BOOST
        if scripted:
            candidate.score *= _SCRIPTED_WEIGHT


def _whole_scores(archive: Archive, rows: Sequence[int], counts: Mapping[str, Mapping[int, int]]) -> dict[int, float]:
    """BM25 with a whole conversation as the document, and the passages that have a term as its frequency."""
    lengths, conversations = bm25.conversation_lengths(archive, rows)
    scores = dict.fromkeys(rows, 0.0)
    for by_row in counts.values():
        weight = rarity(len(by_row), conversations)
        for row in by_row.keys() & rows:
            relative_length = lengths[row] * conversations / archive.passage_count
            scores[row] += weight * by_row[row] / (by_row[row] + _WHOLE_K1 * relative_length)
    return scores


def _normalize(scores: Mapping[int, float]) -> dict[int, float]:
    best = max(scores.values(), default=0) or 1
    return {row: score / best for row, score in scores.items()}


def _date_closeness(candidate: Candidate, started: float | None, periods: Sequence[NamedPeriod]) -> float:
    """1 if one of its best passages is from one of the periods, halving every few days further off."""
    passages = (*candidate.passages[: len(_PASSAGE_WEIGHTS)], candidate.nearest)
    times = [when for passage in passages if passage and (when := passage.time or started)]
    return max((0.5 ** (each.days_off(when) / _DATE_HALF_LIFE_DAYS) for each in periods for when in times), default=0)
