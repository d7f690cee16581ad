"""Choosing the text that a hit shows: the sentence that matched, its exchange, and the sections that may answer."""

import re
import sys
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain

from chronicle.archive.bm25 import Passage, idf
from chronicle.archive.filters import NO_FILTERS, Filters
from chronicle.archive.passages import PassageKind, ranked_texts
from chronicle.archive.reading import Archive
from chronicle.archive.scope import SearchScope
from chronicle.model import ConversationInfo, Message, NumberedMessage
from chronicle.search.query import Query
from chronicle.search.results import Hit, Quote, Section, term_matches
from chronicle.search.sections import rank_sections, sections_of
from chronicle.text.splitter import PASSAGE_CHARS, shorten, split_into_sentences
from chronicle.text.words import terms

SNIPPET_CHARS = 220
HITS_WITH_EXCHANGE = 3  # Only the top hits also show how their turn was answered.

_ANSWER_CHARS = 360
_OUTPUT_KINDS = (PassageKind.ERROR, PassageKind.REPORT)
_PROSE_KINDS = (PassageKind.DIALOGUE, PassageKind.WRITING, PassageKind.REPORT, PassageKind.SUMMARY, PassageKind.ASIDE)
_CODE_BLOCK = re.compile(r"^ *```.*?(?:^ *``` *$|\Z)", re.MULTILINE | re.DOTALL)


def quote_passage(
    archive: Archive,
    passage: Passage,
    weights: Mapping[str, float],
    filters: Filters = NO_FILTERS,
    score_sentence: Callable[[str], float] | None = None,
) -> Quote | None:
    """Quote the passage's best sentence, by `score_sentence` or else by the weights of the terms in it.

    Returns None if no message that passes the filters has a match.
    """
    best: tuple[float, NumberedMessage, list[str], int] | None = None
    for message, text in passage_texts(archive, passage):
        candidates = split_into_sentences(text)
        score, index = _best_sentence(candidates, score_sentence or partial(term_score, weights))
        if score and filters.includes(message) and (best is None or score > best[0]):
            best = score, message, candidates, index
    return best and Quote(best[1], _snippet(best[2], best[3], weights))


def quote_message(message: NumberedMessage, weights: Mapping[str, float]) -> Quote:
    candidates = split_into_sentences(message.text) or [""]
    _, index = _best_sentence(candidates, partial(term_score, weights))
    return Quote(message, _snippet(candidates, index, weights))


def quote_first_message(archive: Archive, conversation: ConversationInfo) -> Quote:
    message = archive.dialogue(conversation, 1, 1)[0]
    return Quote(message, shorten(message.text, SNIPPET_CHARS))


def passage_texts(archive: Archive, passage: Passage) -> Iterator[tuple[NumberedMessage, str]]:
    """Each message of the passage, with as much of its text as is in the passage."""
    for message, text in _whole_texts(archive, passage):
        start = passage.start if message.position == passage.first else 0
        yield message, text[start : passage.stop if message.position == passage.last else None]


def best_sentence(text: str, weights: Mapping[str, float]) -> str:
    return max(split_into_sentences(text), key=partial(term_score, weights), default="")


def text_around(text: str, weights: Mapping[str, float]) -> str:
    """A passage's worth of a long text, around its best sentence."""
    middle = text.find(best_sentence(text, weights))
    return text[max(0, middle - PASSAGE_CHARS // 2) : middle + PASSAGE_CHARS // 2]


def term_score(weights: Mapping[str, float], text: str) -> float:
    """The sum of the weights of the terms that occur in the text."""
    return sum(weights[term] for term in weights.keys() & terms(text))


def add_exchange(archive: Archive, hit: Hit) -> None:
    """Add the reply that ended the matching turn. If the match is the start of that reply, add the prompt instead."""
    conversation, match = hit.conversation, hit.match.message
    answer = match if match.is_dialogue and match.role == "assistant" else None
    for later in archive.messages(conversation, match.turn + 1, wanted=lambda message: message.is_dialogue):
        if later.role == "user" and answer:
            break
        answer = later if later.role == "assistant" else None
    if answer is None:
        return
    hit.exchange = Quote(answer, shorten(_CODE_BLOCK.sub("[code]", answer.text), _ANSWER_CHARS))
    if answer.position == match.position and hit.match.text.strip("…")[:60] in hit.exchange.text:
        earlier = archive.dialogue(conversation, max(1, match.turn - 12), match.turn)
        prompts = [message for message in earlier if message.role == "user"]
        hit.match = hit.exchange
        hit.exchange = Quote(prompts[-1], shorten(prompts[-1].text, SNIPPET_CHARS)) if prompts else None


def sections_around(scope: SearchScope, hit: Hit, passages: Sequence[Passage], query: Query) -> list[Section]:
    """Rank the dialogue around a conversation's best passages, together with the other prose among those passages."""
    texts: dict[int, tuple[NumberedMessage, str]] = {}
    prose = [passage for passage in passages if passage.kind in _PROSE_KINDS]
    for block in dict.fromkeys(passage.block for passage in prose):
        spans = [range(passage.first, passage.last + 1) for passage in prose if passage.block == block]
        for turns in _turns_around(scope.archive.prompt_positions(block), spans):
            dialogue = scope.archive.block_messages(block, turns, wanted=lambda message: message.is_dialogue)
            texts |= {message.position: (message, message.text) for message in dialogue}
    for passage in prose:
        if passage.kind != PassageKind.DIALOGUE:
            texts |= {message.position: (message, text) for message, text in _whole_texts(scope.archive, passage)}
    positions = scope.positions(hit.conversation)
    in_scope = (texts[at] for at in sorted(texts) if at in positions and scope.filters.includes(texts[at][0]))
    sections = sections_of(in_scope)
    # This picks as well as the BM25 of `within` does, without its slow import.
    found = [query.words.keys() & terms(section.text) for section in sections]
    weights = {term: idf(count, len(sections)) for term, count in Counter(chain(*found)).items()}
    ranked = rank_sections(sections, [sum(map(weights.__getitem__, each)) for each in found], query)
    if ranked and hit.match.message.position not in texts:  # It matched best in a command or in tool output.
        ranked.insert(0, Section.whole(hit.match.message, hit.match.text))
    return ranked


def _turns_around(prompts: Sequence[int], spans: Iterable[range]) -> list[range]:
    """Widen each span of positions to whole turns and the turn after, where the answer often is. Merge any overlap."""
    bounds, merged = [0, *prompts, sys.maxsize, sys.maxsize], list[range]()
    for span in sorted(spans, key=lambda span: span.start):
        start, stop = bounds[bisect_right(prompts, span.start)], bounds[bisect_right(prompts, span[-1]) + 2]
        if merged and start <= merged[-1].stop:
            start, stop = merged[-1].start, max(stop, merged.pop().stop)
        merged.append(range(start, stop))
    return merged


def _whole_texts(archive: Archive, passage: Passage) -> Iterator[tuple[NumberedMessage, str]]:
    """Each message of the passage, with all of its text of the passage's kind."""

    def text_of(message: Message) -> str:
        return "" if passage.kind is None else ranked_texts(message).get(passage.kind, "")

    positions, is_output = range(passage.first, passage.last + 1), passage.kind in _OUTPUT_KINDS
    for message in archive.block_messages(passage.block, positions, tool_output=is_output, wanted=text_of):
        yield message, text_of(message)


def _best_sentence(candidates: list[str], score_sentence: Callable[[str], float]) -> tuple[float, int]:
    """Its score and index."""
    scores = list(map(score_sentence, candidates))
    best = max(scores, default=0)
    return best, scores.index(best) if scores else 0


def _snippet(candidates: list[str], index: int, weights: Mapping[str, float]) -> str:
    """A long sentence is cut around its weightiest term. A short one is followed by the next ones that fit."""
    text = candidates[index]
    if len(text) > SNIPPET_CHARS:
        starts = {term: start for start, _, term in reversed(list(term_matches(text, weights)))}
        start = max(0, starts[max(starts, key=weights.__getitem__)] - SNIPPET_CHARS // 3) if starts else 0
        space = text.find(" ", start, start + 20)
        return shorten("…" + text[space + 1 if space > 0 else start :] if start else text, SNIPPET_CHARS)
    for following in candidates[index + 1 :]:
        if len(text) + len(following) >= SNIPPET_CHARS or following.startswith("```"):
            break
        text += " " + following
    return shorten(text, SNIPPET_CHARS)
