"""Finding where an error occurred before, what was done about it, and whether that fixed it."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from chronicle.activity.signatures import signatures
from chronicle.archive.filters import NO_FILTERS, Filters
from chronicle.archive.reading import Archive
from chronicle.archive.scope import SearchScope
from chronicle.archive.select import across_projects
from chronicle.errors import UsageError
from chronicle.model import message_identity
from chronicle.recall.context import is_here
from chronicle.recall.occurrences import ErrorMatch, near_matches, word_matches
from chronicle.recall.tracing import FixAttempt, trace_fix
from chronicle.search.query import check_length

_MIN_TRACED = 12  # A match's verdict affects its rank, so more matches are traced than are usually shown.


class Fixes(Struct, frozen=True):
    looked_for: list[str]  # The error lines that were searched for. Empty if the text names no error.
    attempts: list[FixAttempt]  # Best first, and the near ones after the others.
    total: int  # The error occurred in at least this many conversations.
    near_total: int  # Others had one like it. They are looked for only if no fix of the error itself is known.
    filtered: bool
    is_complete: bool  # All of the history that has its words was read.


def find_fixes(archive: Archive, error_text: str, filters: Filters, limit: int) -> Fixes:
    check_length(error_text)
    if not error_text.strip():
        raise UsageError("The error is empty. Give its message, or the command's whole output.")
    error_text = archive.mask(error_text)
    wanted = signatures(error_text)
    scope = SearchScope(archive, across_projects(filters))
    same_words, is_complete = word_matches(scope, wanted, error_text)
    exact = [match for match in same_words if not match.is_near]
    attempts, near = _best_attempts(archive, exact, limit), []
    if not any(attempt.is_fix for attempt in attempts):
        rows = {match.conversation.row for match in same_words}
        near = [replace(match, closeness=1) for match in same_words if match.is_near]
        near += [match for match in near_matches(scope, wanted) if match.conversation.row not in rows]
        near_attempts = _best_attempts(archive, near, limit)
        # Another error is worth showing only for its fix, unless nothing else is known.
        near_fixes = [attempt for attempt in near_attempts if attempt.is_fix]
        attempts = [*attempts[: max(1, limit - len(near_fixes))], *near_fixes][:limit] or near_attempts
    return Fixes(
        looked_for=[signature.line for signature in wanted],
        attempts=attempts,
        total=len(set(map(_occurrence, exact))),
        near_total=len(set(map(_occurrence, near))),
        filtered=filters != NO_FILTERS,
        is_complete=is_complete,
    )


def _best_attempts(archive: Archive, matches: Iterable[ErrorMatch], limit: int) -> list[FixAttempt]:
    def similarity(match: ErrorMatch) -> tuple[int, float, bool]:
        return len(match.sites), match.closeness, is_here(archive, match.conversation)

    def rank(attempt: FixAttempt) -> tuple[object, ...]:
        error_count = 0 if attempt.match.is_near else len(attempt.match.sites)
        return error_count, attempt.is_fix, similarity(attempt.match), attempt.is_certain, -len(attempt.left_out)

    likeliest = sorted(matches, key=similarity, reverse=True)[: max(limit, _MIN_TRACED)]
    # A forked conversation repeats its parent's messages, so keep only the best attempt that follows each message.
    distinct: dict[object, FixAttempt] = {}
    for attempt in sorted((trace_fix(archive, match) for match in likeliest), key=rank, reverse=True):
        distinct.setdefault(_occurrence(attempt.match), attempt)
    return list(distinct.values())[:limit]


def _occurrence(match: ErrorMatch) -> object:
    return message_identity(match.conversation, match.message)
