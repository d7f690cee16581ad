"""Where a search's words or patterns stand in a snippet."""

from contextlib import suppress

from chronicle.search.hits import Results
from chronicle.search.snippets import term_matches

_SECONDS = 0.1


def spans_in(text: str, results: Results) -> list[tuple[int, int]]:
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
