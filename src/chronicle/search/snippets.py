"""Choosing the sentence that shows why a message matched."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from chronicle.archive.bm25 import Passage
from chronicle.archive.filters import NO_FILTERS, Filters
from chronicle.archive.passages import PassageKind, ranked_texts
from chronicle.archive.reading import Archive
from chronicle.model import ConversationInfo, Message, NumberedMessage
from chronicle.search.results import Hit, Quote, term_matches
from chronicle.text.splitter import shorten, split_into_sentences
from chronicle.text.words import terms

SNIPPET_CHARS = 220
HITS_WITH_EXCHANGE = 3  # Only the top hits also show how their turn was answered.

_ANSWER_CHARS = 360
_OUTPUT_KINDS = (PassageKind.ERROR, PassageKind.REPORT)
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

    def text_of(message: Message) -> str:
        return "" if passage.kind is None else ranked_texts(message).get(passage.kind, "")

    positions, is_output = range(passage.first, passage.last + 1), passage.kind in _OUTPUT_KINDS
    for message in archive.block_messages(passage.block, positions, tool_output=is_output, wanted=text_of):
        text = text_of(message)
        start = passage.start if message.position == passage.first else 0
        yield message, text[start : passage.stop if message.position == passage.last else None]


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
