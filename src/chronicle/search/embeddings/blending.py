"""Adding what the models say to the scores that words gave."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from chronicle.archive import bm25, vectors
from chronicle.archive.bm25 import Passage
from chronicle.archive.database import connect
from chronicle.archive.passages import PassageKind
from chronicle.archive.reading import Archive
from chronicle.archive.scope import SearchScope
from chronicle.search import snippets
from chronicle.search.embeddings import building, models
from chronicle.search.embeddings.config import folder_of
from chronicle.search.embeddings.models import ROLE_BITS, Space, halves
from chronicle.search.scoring import Candidate
from chronicle.text.words import subject_terms

_QUERY_CHARS = 600
_COSINE_WEIGHT = 1.5
# For a hit with none of the query's words. Unrelated texts stay below; a lone made-up word comes nearer by chance.
_LEAST_COSINE, _LEAST_COSINE_OF_ONE_WORD = 0.3, 0.4
_NEAREST_PASSAGES = 400
_MOST_RERANKED = 4
_CLOSE_MARGIN = 0.3
_LOGIT_WEIGHT = 0.12


class Meaning:
    """One query, as the models see it."""

    def __init__(self, archive: Archive, text: str) -> None:
        self._archive = archive
        self._text = text[:_QUERY_CHARS]
        self._space = Space(archive.settings)
        reranker = self._space.choice.reranker
        self._reranker = models.load(folder_of(archive.settings, reranker), models.Reranker) if reranker else None
        self._vector = self._space.of_query(self._text)
        self._embedded: set[int] = set()
        building.keep_up(archive, self._space)

    def likeness(self, text: str) -> float:
        """Always above 0."""
        return 1 + float(self._space.of_text(text) @ self._vector)

    def blend(self, scope: SearchScope, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Each conversation gains by its nearest passage, and those that are near enough join."""
        nearest = self._nearest(scope)
        least = _LEAST_COSINE if len(subject_terms(self._text)) > 1 else _LEAST_COSINE_OF_ONE_WORD
        by_row = {each.row: each for each in candidates}
        for passage in nearest:
            if passage.score >= least:
                by_row.setdefault(passage.conversation, Candidate(passage.conversation, 0, []))
            if (candidate := by_row.get(passage.conversation)) and not candidate.nearest:
                candidate.nearest = passage
        best, floor = (nearest[0].score, nearest[-1].score) if nearest else (0, 0)
        for candidate in by_row.values():
            cosine = candidate.nearest.score if candidate.nearest else floor
            if (matched := _best_passage(candidate)) and not self._was_read(matched):
                # What no model has read must not lose for that.
                cosine = max(cosine, best * candidate.score)
            candidate.score += _COSINE_WEIGHT * max(0, cosine)
        return list(by_row.values())

    def _was_read(self, passage: Passage) -> bool:
        return passage.kind == PassageKind.DIALOGUE and passage.block in self._embedded

    def _nearest(self, scope: SearchScope) -> list[Passage]:
        """The nearest passages in scope, best first, with their cosines as scores."""
        blocks = list(self._cosines(scope))
        if not blocks:
            return []
        ids, cosines = (np.concatenate(each) for each in zip(*blocks, strict=True))
        order, found = np.argsort(-cosines), list[Passage]()
        for start in range(0, len(order), _NEAREST_PASSAGES):
            batch = order[start : start + _NEAREST_PASSAGES][::-1]
            scores = dict(zip(ids[batch].tolist(), cosines[batch].tolist(), strict=True))
            for passage in bm25.passages_by_id(scope, scores):
                passage.score = scores[passage.id]
                found.append(passage)
            if len(found) >= _NEAREST_PASSAGES // 2:
                break
        return sorted(found, key=lambda each: -each.score)

    def _cosines(self, scope: SearchScope) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each block in scope, its vectors' passage ids and cosines."""
        first_passages = vectors.first_passage_ids(scope)
        # The archive's snapshot is older than what `keep_up` has just saved.
        with connect(self._archive.settings) as db:
            for block, data in vectors.load(db, self._space.name, first_passages):
                self._embedded.add(block)
                records = self._space.unpack(data)
                if scope.filters.role:
                    records = records[records["roles"] & ROLE_BITS[scope.filters.role] > 0]
                ids = records["slot"].astype(np.int64) + first_passages[block]
                yield ids, records["vector"] @ self._vector * records["scale"]

    def settle_close_calls(self, ranked: Sequence[Candidate], weights: Mapping[str, float]) -> None:
        """The cross-encoder is slow, so it reads only the few that might deserve first place, and only lifts them."""
        close = [each for each in ranked[:_MOST_RERANKED] if each.score > ranked[0].score - _CLOSE_MARGIN]
        if self._reranker is None or len(close) < 2:
            return
        texts = [self._evidence(each, weights) for each in close]
        if all(texts):
            logits = models.in_parallel(partial(self._reranker.relevance, self._text), texts)
            for candidate, logit in zip(close, logits, strict=True):
                candidate.score += _LOGIT_WEIGHT * (logit - min(logits))

    def _evidence(self, candidate: Candidate, weights: Mapping[str, float]) -> str:
        """The better half of its best passage. Empty for tool output, which the model was not made for."""
        passage = _best_passage(candidate)
        if passage is None or passage.kind != PassageKind.DIALOGUE:
            return ""
        text = "\n".join(text for _, text in snippets.texts_of(self._archive, passage))
        return max(halves(text), key=partial(snippets.weight_of, weights)) if candidate.passages else text


def _best_passage(candidate: Candidate) -> Passage | None:
    return next((each for each in candidate.passages if each.kind != PassageKind.TITLE), candidate.nearest)
