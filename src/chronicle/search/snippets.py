"""Choosing the few words that show why a message matched."""

import re
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import suppress
from functools import partial

from chronicle.archive.bm25 import Passage
from chronicle.archive.passages import PassageKind, ranked_text
from chronicle.archive.reading import Archive
from chronicle.model import ConversationInfo, Message, NumberedMessage
from chronicle.search.results import Hit, Quote, SearchResults
from chronicle.text.splitter import sentences, shorten
from chronicle.text.words import terms

SNIPPET_CHARS = 220
ANSWER_CHARS = 360

_WORD = re.compile(r"[^\W_]+[+#]*")
_FENCED = re.compile(r"^ *```.*?(?:^ *``` *$|\Z)", re.MULTILINE | re.DOTALL)


def quote_passage(
    archive: Archive,
    passage: Passage,
    weights: Mapping[str, float],
    admits: Callable[[Message], bool] = bool,
    judge: Callable[[str], float] | None = None,
) -> Quote | None:
    """The passage's best sentence, by its terms or else by `judge`. None if no admitted message has a match."""
    best: tuple[float, NumberedMessage, list[str], int] | None = None
    for message, text in texts_of(archive, passage):
        pieces = sentences(text)
        score, place = _best_piece(pieces, judge or partial(weight_of, weights))
        if score and admits(message) and (best is None or score > best[0]):
            best = score, message, pieces, place
    return best and Quote(best[1], _snippet(best[2], best[3], weights))


def quote_entry(message: NumberedMessage, weights: Mapping[str, float]) -> Quote:
    pieces = sentences(message.text) or [""]
    return Quote(message, _snippet(pieces, _best_piece(pieces, partial(weight_of, weights))[1], weights))


def quote_opening(archive: Archive, conversation: ConversationInfo) -> Quote:
    message = archive.dialogue(conversation, 1, 1)[0]
    return Quote(message, shorten(message.text, SNIPPET_CHARS))


def texts_of(archive: Archive, passage: Passage) -> Iterator[tuple[NumberedMessage, str]]:
    def belongs(message: Message) -> bool:
        return (ranked_text(message) or (None,))[0] == passage.kind

    positions, bulk = range(passage.first, passage.last + 1), passage.kind == PassageKind.ERROR
    for entry in archive.block_messages(passage.block, positions, bulk=bulk, wanted=belongs):
        _, text = ranked_text(entry) or (None, "")
        start = passage.start if entry.position == passage.first else 0
        yield entry, text[start : passage.stop if entry.position == passage.last else None]


def weight_of(weights: Mapping[str, float], text: str) -> float:
    return sum(weights[term] for term in weights.keys() & terms(text))


def _best_piece(pieces: list[str], judge: Callable[[str], float]) -> tuple[float, int]:
    scores = list(map(judge, pieces))
    best = max(scores, default=0)
    return best, scores.index(best) if scores else 0


def _snippet(pieces: list[str], place: int, weights: Mapping[str, float]) -> str:
    text = pieces[place]
    if len(text) > SNIPPET_CHARS:
        spans = {term: start for start, _, term in reversed(list(term_matches(text, weights)))}
        start = max(0, spans[max(spans, key=weights.__getitem__)] - SNIPPET_CHARS // 3) if spans else 0
        space = text.find(" ", start, start + 20)
        return shorten("…" + text[space + 1 if space > 0 else start :] if start else text, SNIPPET_CHARS)
    for following in pieces[place + 1 :]:
        if len(text) + len(following) >= SNIPPET_CHARS or following.startswith("```"):
            break
        text += " " + following
    return shorten(text, SNIPPET_CHARS)


def term_matches(text: str, wanted: Container[str]) -> Iterator[tuple[int, int, str]]:
    for word in _WORD.finditer(text):
        for term in terms(word[0]):
            if term in wanted:
                # A run of Chinese or Japanese is one word here, and only a stretch of it matched.
                inside = word[0].find(term) if term > "\u3040" else -1
                start = word.start() + max(inside, 0)
                yield start, start + len(term) if inside >= 0 else word.end(), term


def add_exchange(archive: Archive, hit: Hit) -> None:
    """Add how the match's turn was answered. Where the match opens that answer, add what was asked instead."""
    conversation, entry = hit.conversation, hit.match.message
    answer = entry if entry.is_dialogue and entry.role == "assistant" else None
    for later in archive.messages(conversation, entry.turn + 1, wanted=lambda message: message.is_dialogue):
        if later.role == "user" and answer:
            break
        answer = later if later.role == "assistant" else None
    if answer is None:
        return
    hit.exchange = Quote(answer, shorten(_FENCED.sub("[code]", answer.text), ANSWER_CHARS))
    if answer.position == entry.position and hit.match.text.strip("…")[:60] in hit.exchange.text:
        asked = [
            each for each in archive.dialogue(conversation, max(1, entry.turn - 12), entry.turn) if each.role == "user"
        ]
        hit.match = hit.exchange
        hit.exchange = Quote(asked[-1], shorten(asked[-1].text, SNIPPET_CHARS)) if asked else None


_SECONDS = 0.1


def spans_in(text: str, results: SearchResults) -> list[tuple[int, int]]:
    """In order, and not overlapping."""
    found = [(start, end) for start, end, _ in term_matches(text, results.terms)] if results.terms else []
    for pattern in results.patterns:
        import regex

        with suppress(TimeoutError):
            found.extend(match.span() for match in regex.finditer(pattern, text, timeout=_SECONDS) if match[0])
    spans: list[tuple[int, int]] = []
    for start, end in sorted(found):
        if spans and start <= spans[-1][1]:
            start, end = spans[-1][0], max(end, spans.pop()[1])
        spans.append((start, end))
    return spans
