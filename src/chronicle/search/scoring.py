"""Combining the scores of passages into scores of conversations."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from chronicle.archive import select
from chronicle.archive.bm25 import Passage
from chronicle.archive.reading import Archive
from chronicle.text.periods import NamedPeriod

_PASSAGE_WEIGHTS = (1.0, 0.3, 0.1)  # Of a conversation's best, second and third passage.
_COVERAGE_WEIGHT = 0.3
_DATE_WEIGHT = 1.0
_DATE_HALF_LIFE_DAYS = 3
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


def score_by_words(passages: Iterable[Passage], rows_by_term: Mapping[str, set[int]]) -> list[Candidate]:
    """Score each conversation by its best passages, and by how many of the query's terms it has. The best gets 1."""
    by_row: dict[int, list[Passage]] = {}
    for passage in sorted(passages, key=lambda passage: -passage.score):
        by_row.setdefault(passage.conversation, []).append(passage)
    sums = {
        row: sum(weight * passage.score for weight, passage in zip(_PASSAGE_WEIGHTS, group, strict=False))
        for row, group in by_row.items()
    }
    scores = _normalize(sums)
    # A term that every candidate has can't tell them apart, so weigh each by its rarity among them.
    idfs = [(rows, math.log((len(by_row) + 1) / (len(rows) + 0.5))) for rows in rows_by_term.values() if rows]
    total = sum(idf for _, idf in idfs)
    for rows, idf in idfs:
        for row in rows:
            scores[row] += _COVERAGE_WEIGHT * idf / total
    return [Candidate(row, score, by_row[row]) for row, score in _normalize(scores).items()]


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


def _normalize(scores: Mapping[int, float]) -> dict[int, float]:
    best = max(scores.values(), default=0) or 1
    return {row: score / best for row, score in scores.items()}


def _date_closeness(candidate: Candidate, started: float | None, periods: Sequence[NamedPeriod]) -> float:
    """1 if one of its best passages is from one of the periods, halving every few days further off."""
    passages = (*candidate.passages[: len(_PASSAGE_WEIGHTS)], candidate.nearest)
    times = [when for passage in passages if passage and (when := passage.time or started)]
    return max((0.5 ** (each.days_off(when) / _DATE_HALF_LIFE_DAYS) for each in periods for when in times), default=0)
