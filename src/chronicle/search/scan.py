"""Strings and regular expressions as functions that find their spans within a time limit."""

import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from msgspec import Struct

from chronicle.archive import bm25
from chronicle.archive.bm25 import match_phrase
from chronicle.archive.filters import NO_FILTERS, Filters
from chronicle.archive.passages import is_chronicle_call
from chronicle.archive.reading import Archive
from chronicle.archive.scope import SearchScope
from chronicle.errors import UsageError
from chronicle.limits import REGEX_SECONDS
from chronicle.model import ConversationInfo, Message, NumberedMessage
from chronicle.search.query import check_length
from chronicle.search.ranked import ANSWERED_HITS, message_identity
from chronicle.search.results import Hit, Quote, SearchResults
from chronicle.search.snippets import SNIPPET_CHARS, add_exchange, quote_opening
from chronicle.text.splitter import shorten
from chronicle.text.words import stem, words

Finder = Callable[[str, float], Iterator[tuple[int, int]]]
"""Given a text and the seconds that are left. Raises TimeoutError when they run out."""

_MOST_REPEATS = 100_000
_LONGEST_PATTERN = 10_000


class Pattern(Struct, frozen=True):
    source: str
    finder: Finder
    complaint: str = ""


class Literal:
    """Finds a string in any letter case."""

    def __init__(self, string: str) -> None:
        self._lowered = string.lower()

    def __call__(self, text: str, seconds: float) -> Iterator[tuple[int, int]]:
        folded, length = text.lower(), len(self._lowered)
        start = folded.find(self._lowered)
        while start >= 0:
            # A few letters grow when lowered, so the span may lie a little past its place.
            yield min(start, len(text)), min(start + length, len(text))
            start = folded.find(self._lowered, start + length)


def compiled(pattern: str, match_case: bool) -> Pattern:
    """What is no regular expression is sought as plain text, as someone who types `print(` means it."""
    import regex  # Unlike `re`, it can be interrupted.

    flags, complaint = "(?m)" if match_case else "(?mi)", ""
    try:
        _check_size(pattern)
        expression = regex.compile(flags + pattern)
    except (regex.error, RecursionError, OverflowError, ValueError) as error:
        reason = getattr(error, "msg", error)
        complaint = f"{pattern[:80]!r} is not a valid regular expression ({reason}), so it was sought as plain text."
        if len(pattern) > _LONGEST_PATTERN:
            return Pattern(re.escape(pattern[:_LONGEST_PATTERN]), Literal(pattern), complaint)
        expression = regex.compile(flags + regex.escape(pattern))
    if not match_case and re.fullmatch(r"[\w /:=,'-]+", pattern):
        return Pattern(expression.pattern, Literal(pattern))  # Several times as fast.

    def find(text: str, seconds: float) -> Iterator[tuple[int, int]]:
        # So that `$` works at Windows' line ends. The text keeps its length, and the spans their places.
        lines = text.replace("\r\n", "\n\n") if "$" in pattern and "\\r" not in pattern else text
        return (match.span() for match in expression.finditer(lines, timeout=seconds))

    return Pattern(expression.pattern, find, complaint)


def _check_size(pattern: str) -> None:
    """Compiling has no time limit, and it unrolls counted repeats: nested ones multiply."""
    if len(pattern) > _LONGEST_PATTERN:
        raise ValueError(f"longer than {_LONGEST_PATTERN:,} characters")
    if re.search(r"\(\?(?:R|[+-]?\d|&|P>)", pattern):
        raise ValueError("recursion can take all of the memory")
    groups = math.prod(max(1, int(count)) for count in re.findall(r"\)\s*\{(\d+)", pattern))
    singles = max(map(int, re.findall(r"(?<!\))\{(\d+)", pattern)), default=1)
    if groups * max(1, singles) > _MOST_REPEATS:
        raise ValueError(f"more than {_MOST_REPEATS:,} repeats")


_QUOTES_PER_CHAT = 5
_QUOTES_IN_ONE_CHAT = 200
_EXTRA_SCAN_SECONDS = 0.25  # For strings inside longer words, once the index has given hits.


def keyword(archive: Archive, strings: Sequence[str], filters: Filters = NO_FILTERS, limit: int = 50) -> SearchResults:
    """The conversations that hold all the strings, in any letter case. Newest first."""
    strings = [each for each in strings if each.strip()]
    check_length("".join(strings))
    scope = SearchScope(archive, filters)
    conversations = archive.conversations(filters) if strings else []
    likely = _indexed_rows(scope, strings)
    scan = _Scan(scope, [Literal(each) for each in strings], [], limit)
    scan.run([conversation for conversation in conversations if conversation.row in likely], REGEX_SECONDS)
    scan.run(
        [conversation for conversation in conversations if conversation.row not in likely],
        _EXTRA_SCAN_SECONDS if scan.hits else REGEX_SECONDS,
    )
    hits = sorted(scan.hits, key=lambda hit: -(hit.conversation.ended or 0))
    for place, hit in enumerate(hits):
        hit.more = []
        if place < ANSWERED_HITS:
            add_exchange(archive, hit)
    return SearchResults(
        hits, scan.notes(len(conversations)), patterns=tuple(f"(?i){re.escape(each)}" for each in strings)
    )


def grep(
    archive: Archive,
    all_of: Sequence[str],
    any_of: Sequence[str] = (),
    filters: Filters = NO_FILTERS,
    limit: int = 50,
    *,
    context: int = 0,
    match_case: bool = False,
    seconds: float = REGEX_SECONDS,
) -> SearchResults:
    """The conversations that match every pattern of `all_of` and one of `any_of`. Newest first."""
    all_of, any_of = [each for each in all_of if each], [each for each in any_of if each]
    if not all_of and not any_of:
        raise UsageError("grep needs a pattern, such as `retr(y|ies)`.")
    check_length("".join((*all_of, *any_of)))
    patterns = [compiled(each, match_case) for each in (*all_of, *any_of)]
    finders = [each.finder for each in patterns]
    scan = _Scan(SearchScope(archive, filters), finders[: len(all_of)], finders[len(all_of) :], limit, context)
    conversations = archive.conversations(filters)
    scan.run(conversations, seconds)
    notes = [each.complaint for each in patterns if each.complaint]
    return SearchResults(
        scan.hits, notes + scan.notes(len(conversations)), patterns=tuple(each.source for each in patterns)
    )


def _indexed_rows(scope: SearchScope, strings: Sequence[str]) -> set[int]:
    """The conversations in which every word of the strings stands whole."""
    rows: set[int] | None = None
    for word in list(dict.fromkeys(words(" ".join(strings))))[:12]:
        found = bm25.matching_conversations(scope, match_phrase(stem(word)))
        found.update(row for row, _ in bm25.tool_output_blocks(scope, [word]))
        rows = found if rows is None else rows & found
    return rows or set()


class _Scan:
    def __init__(
        self, scope: SearchScope, all_of: list[Finder], any_of: list[Finder], limit: int, context: int = 0
    ) -> None:
        self.hits: list[Hit] = []
        self._scope, self._all_of, self._any_of, self._limit, self._context = scope, all_of, any_of, limit, context
        self._quota = _QUOTES_IN_ONE_CHAT if scope.filters.ids else _QUOTES_PER_CHAT
        self._is_literal = all(isinstance(find, Literal) for find in (*all_of, *any_of))
        self._shown: set[object] = set()
        self._scanned = 0
        self._deadline = self._allowed = 0.0
        self._timed_out = False

    def run(self, conversations: Sequence[ConversationInfo], seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        try:
            for conversation in conversations:
                if len(self.hits) >= self._limit:
                    return
                if hit := self._hit(conversation):
                    self.hits.append(hit)
                self._scanned += 1
        except TimeoutError:
            self._timed_out, self._allowed = True, max(seconds, self._allowed)

    def notes(self, total: int) -> list[str]:
        reached = f"{self._scanned} of {total} conversations were scanned"
        if self._timed_out:
            return [f"Stopped at the time limit of {self._allowed:g} s: {reached}. Filters narrow the scan."]
        return [f"Stopped at {self._limit} hits: {reached}. Raise the limit for more."] if self._scanned < total else []

    def _remaining(self) -> float:
        if (seconds := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return seconds

    def _may_match(self, message: Message) -> bool:
        seconds, finders = self._remaining(), (*self._all_of, *self._any_of)
        # Tried on the original, a pattern such as `sk-A|REDACTED` would spell a secret out.
        text = message.text if self._is_literal else self._scope.archive.mask(message.text)
        return (
            any(any(True for _ in find(text, seconds)) for find in finders)
            and self._scope.includes(message)
            and not is_chronicle_call(message)
        )

    def _hit(self, conversation: ConversationInfo) -> Hit | None:
        reach, finders = self._scope.positions(conversation), (*self._all_of, *self._any_of)
        found: set[Finder] = set()
        quotes: list[tuple[int, Quote]] = []
        for message in self._scope.archive.messages(conversation, bulk=True, wanted=self._may_match) if reach else ():
            spans = {find: list(islice(find(message.text, self._remaining()), 4 * self._quota)) for find in finders}
            matched = [find for find in finders if spans[find]]
            if matched and message.position in reach:
                found.update(matched)
                excerpts = _excerpts(message, sorted(span for find in matched for span in spans[find]), self._context)
                quotes.extend((len(matched), quote) for quote in islice(excerpts, self._quota))
        if not found.issuperset(self._all_of) or (self._any_of and found.isdisjoint(self._any_of)):
            return None
        # A fork repeats its parent's history, and is a hit only for what it added.
        new = [each for each in quotes if message_identity(conversation, each[1].message) not in self._shown]
        self._shown.update(message_identity(conversation, quote.message) for _, quote in new)
        best = [quote for _, quote in sorted(new, key=lambda each: (-each[0], not each[1].message.is_dialogue))]
        if not best:
            return None
        remark = f"{len(best) - self._quota} or more further matches" if len(best) > self._quota else ""
        more = sorted(best[1 : self._quota], key=lambda quote: quote.message.position)
        return Hit(conversation, float(len(new)), best[0], more=more, remark=remark)


def _excerpts(message: NumberedMessage, spans: Sequence[tuple[int, int]], context: int) -> Iterator[Quote]:
    """Each matching line once, with `context` lines on either side."""
    text, covered = message.text, -1
    for start, end in spans:
        if start <= covered:
            continue
        line_start, line_end = text.rfind("\n", 0, start) + 1, _line_end(text, max(start, end - 1))
        clip = max(line_start, start - SNIPPET_CHARS // 3) if line_end - line_start > SNIPPET_CHARS else line_start
        lines = [("…" if clip > line_start else "") + text[clip:line_end]]
        if context:
            before = text[:line_start].rsplit("\n", context + 1)[-context - 1 : -1]
            lines = [*before, *lines, *text[line_end:].split("\n", context + 1)[1 : context + 1]]
        covered = line_end
        yield Quote(
            message, "\n".join(_clipped(line) for line in lines) if context else shorten(lines[0], SNIPPET_CHARS)
        )


def _line_end(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end


def _clipped(line: str) -> str:
    return line.rstrip() if len(line) <= SNIPPET_CHARS else line[:SNIPPET_CHARS] + "…"


def date_range(archive: Archive, filters: Filters, limit: int = 50) -> SearchResults:
    """Those whose dialogue falls in the filters' time range, newest first."""
    hits = [
        Hit(conversation, 0.0, quote_opening(archive, conversation))
        for conversation in archive.conversations(filters, limit)
    ]
    total = archive.count(filters)
    notes = [f"These are the newest {len(hits)} of {total}. Raise the limit or narrow the dates."]
    return SearchResults(hits, notes if total > len(hits) else [])
