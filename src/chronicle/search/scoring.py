"""From scored passages to scored conversations."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from chronicle.archive import select
from chronicle.archive.bm25 import Passage
from chronicle.archive.reading import Archive
from chronicle.text.periods import NamedPeriod

_PASSAGE_SHARES = (1.0, 0.3, 0.1)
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
    nearest: Passage | None = None  # The one that is nearest in meaning.
    ended: float = 0


def best_first(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda each: (-each.score, -each.ended))


def by_words(passages: Iterable[Passage], holders: Mapping[str, set[int]]) -> list[Candidate]:
    """Each scores its best passages, and how much of the query all of its passages cover. The best scores 1."""
    grouped: dict[int, list[Passage]] = {}
    for passage in sorted(passages, key=lambda each: -each.score):
        grouped.setdefault(passage.conversation, []).append(passage)
    sums = {
        row: sum(share * each.score for share, each in zip(_PASSAGE_SHARES, group, strict=False))
        for row, group in grouped.items()
    }
    scores = _scaled(sums)
    # A term that all the candidates hold can't tell them apart.
    telling = [(rows, math.log((len(grouped) + 1) / (len(rows) + 0.5))) for rows in holders.values() if rows]
    whole = sum(weight for _, weight in telling)
    for rows, weight in telling:
        for row in rows:
            scores[row] += _COVERAGE_WEIGHT * weight / whole
    return [Candidate(row, score, grouped[row]) for row, score in _scaled(scores).items()]


def _scaled(scores: Mapping[int, float]) -> dict[int, float]:
    best = max(scores.values(), default=0) or 1
    return {row: score / best for row, score in scores.items()}


def add_circumstances(archive: Archive, candidates: Sequence[Candidate], periods: Sequence[NamedPeriod]) -> None:
    """A date that the query names counts for much. The rest are nudges: a real half-life would bury old answers."""
    by_row, now = {each.row: each for each in candidates}, time.time()
    for row, folder, started, ended, scripted in select.ranking_details(archive, by_row):
        candidate = by_row[row]
        candidate.ended = ended or 0
        if periods:
            candidate.score += _DATE_WEIGHT * _nearness(candidate, started, periods)
        candidate.score *= 0.9 + 0.1 * 0.5 ** (max(0, now - candidate.ended) / _DAY / 30)
        if (project := archive.folders[folder].project) and project == archive.here.project:
            candidate.score *= _CURRENT_PROJECT_BOOST
        if scripted:
            candidate.score *= _SCRIPTED_WEIGHT


def _nearness(candidate: Candidate, started: float | None, periods: Sequence[NamedPeriod]) -> float:
    passages = (*candidate.passages[: len(_PASSAGE_SHARES)], candidate.nearest)
    times = [when for each in passages if each and (when := each.time or started)]
    return max((0.5 ** (each.days_off(when) / _DATE_HALF_LIFE_DAYS) for each in periods for when in times), default=0)
