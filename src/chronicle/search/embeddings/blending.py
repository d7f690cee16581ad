"""Blending embedding similarity into the word-based scores, and reranking the top results."""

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
from chronicle.search.embeddings.config import model_folder
from chronicle.search.embeddings.space import ROLE_BITS, VectorSpace, split_in_half
from chronicle.search.scoring import Candidate
from chronicle.text.words import subject_terms

_MAX_QUERY_CHARS = 600
_COSINE_WEIGHT = 1.5
# For a hit with none of the query's words. Unrelated texts score lower, though one made-up word can get close.
_MIN_COSINE, _MIN_COSINE_FOR_ONE_WORD = 0.3, 0.4
_NEAREST_PASSAGES = 400
_MAX_RERANKED = 4
_CLOSE_MARGIN = 0.3
_LOGIT_WEIGHT = 0.05
# A question that was never discussed seldom comes this near to a passage that shares some of its words, or none.
_SURE_COSINE, _SURE_COSINE_WITHOUT_WORDS = 0.62, 0.4


class SemanticScorer:
    """Scores passages against one query."""

    def __init__(self, archive: Archive, text: str) -> None:
        self._archive = archive
        self._text = text[:_MAX_QUERY_CHARS]
        self._space = VectorSpace(archive.settings)
        reranker = self._space.config.reranker
        self._reranker = models.load(model_folder(archive.settings, reranker), models.Reranker) if reranker else None
        self._vector = self._space.embed_query(self._text)
        self._embedded: set[int] = set()
        building.embed_in_background(archive, self._space)

    def similarity(self, text: str) -> float:
        """The cosine plus 1, so that it is always positive."""
        return 1 + float(self._space.embed_text(text) @ self._vector)

    def blend(self, scope: SearchScope, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Raise each candidate by its nearest passage's cosine, and add the conversations that are near enough."""
        nearest = self._nearest(scope)
        minimum = _MIN_COSINE if len(subject_terms(self._text)) > 1 else _MIN_COSINE_FOR_ONE_WORD
        by_row = {each.row: each for each in candidates}
        for passage in nearest:
            if passage.score >= minimum:
                by_row.setdefault(passage.conversation, Candidate(passage.conversation, 0, []))
            if (candidate := by_row.get(passage.conversation)) and not candidate.nearest:
                candidate.nearest = passage
        best, floor = (nearest[0].score, nearest[-1].score) if nearest else (0, 0)
        for candidate in by_row.values():
            cosine = candidate.nearest.score if candidate.nearest else floor
            if (matched := _best_passage(candidate)) and not self._is_embedded(matched):
                # A passage must not rank lower just because it has no vector.
                cosine = max(cosine, best * candidate.score)
            candidate.score += _COSINE_WEIGHT * max(0, cosine)
        return list(by_row.values())

    def is_sure_of(self, candidate: Candidate) -> bool:
        cosine = candidate.nearest.score if candidate.nearest else 0
        return cosine >= (_SURE_COSINE if candidate.passages else _SURE_COSINE_WITHOUT_WORDS)

    def _is_embedded(self, passage: Passage) -> bool:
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
        # The archive's snapshot is older than what `embed_in_background` has just saved.
        with connect(self._archive.settings) as db:
            for block, data in vectors.load(db, self._space.name, first_passages):
                self._embedded.add(block)
                records = self._space.unpack(data)
                if scope.filters.role:
                    records = records[records["roles"] & ROLE_BITS[scope.filters.role] > 0]
                ids = records["slot"].astype(np.int64) + first_passages[block]
                yield ids, records["vector"] @ self._vector * records["scale"]

    def rerank(self, ranked: Sequence[Candidate], weights: Mapping[str, float]) -> None:
        """Raise scores by the cross-encoder. It is slow, so it reads only the few that might deserve first place."""
        close = [each for each in ranked[:_MAX_RERANKED] if each.score > ranked[0].score - _CLOSE_MARGIN]
        if self._reranker is None or len(close) < 2:
            return
        texts = [self._text_to_rerank(each, weights) for each in close]
        if all(texts):
            logits = models.in_parallel(partial(self._reranker.relevance, self._text), texts)
            for candidate, logit in zip(close, logits, strict=True):
                candidate.score += _LOGIT_WEIGHT * (logit - min(logits))

    def _text_to_rerank(self, candidate: Candidate, weights: Mapping[str, float]) -> str:
        """The better half of its best passage. Empty for tool output, which the model was not trained on."""
        passage = _best_passage(candidate)
        if passage is None or passage.kind != PassageKind.DIALOGUE:
            return ""
        text = "\n".join(text for _, text in snippets.passage_texts(self._archive, passage))
        return max(split_in_half(text), key=partial(snippets.term_score, weights)) if candidate.passages else text


def _best_passage(candidate: Candidate) -> Passage | None:
    return next((each for each in candidate.passages if each.kind != PassageKind.TITLE), candidate.nearest)
