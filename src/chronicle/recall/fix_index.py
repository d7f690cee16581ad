"""Filling the table of known fixes: trace each failed command, and keep the fixes that could help another time."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import msgspec

from chronicle.activity.diagnostics import ErrorSite, failed_test, output_lines, rules_in
from chronicle.activity.edits import FileEdit, relative_path
from chronicle.activity.signatures import signatures
from chronicle.archive import fixes
from chronicle.archive.database import Database
from chronicle.archive.fixes import StoredFix
from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import Archive, open_archive
from chronicle.ingest.report import Progress
from chronicle.model import ConversationInfo, Message, NumberedMessage
from chronicle.recall.aftermath import later_messages
from chronicle.recall.bearing import EditExcerpt
from chronicle.recall.known_fixes import KnownFix, KnownStep, causes_in, complaints_of, error_hash
from chronicle.recall.occurrences import ErrorMatch, can_report_errors, sites_in
from chronicle.recall.remarks import closing_remark, without_announcements
from chronicle.recall.remedies import FixStep, is_import
from chronicle.recall.tracing import FixAttempt, trace_one
from chronicle.settings import Settings

_MIN_ROWS_PER_WORKER = 20  # Fewer are traced before a new process would have started.
_MAX_LINES = 6
_MAX_CHARS = 600
_ADVICE = re.compile(r"(?i)[.:,;?-] (?:use|rewrite|replace|remove|add|make|prefer|consider|did you mean) |should be")
_WAIVER = re.compile(
    r"(?:\bno(?:lint|qa|sec)\b|[-:] ?(?:ignore|disable|expect-error)|#\[allow|@Suppress).*", re.IGNORECASE
)
_WORD = re.compile(r"[^\W\d]\w+")


class _Traced(NamedTuple):
    conversation: ConversationInfo
    first_turn: int
    fixes: list[StoredFix]
    fault: str


def trace_rows(db: Database, rows: Sequence[int], progress: Progress | None) -> list[str]:
    """Trace one conversation at a time, so that no snapshot or lock is held for long. Return what went wrong."""
    faults = []
    for done, traced in enumerate(_trace_all(db.settings, rows), start=1):
        if traced:
            fixes.store(db, traced.conversation, traced.first_turn, traced.fixes)
            faults += [traced.fault] if traced.fault else []
        if progress:
            progress(done, len(rows))
    return faults


def _trace_all(settings: Settings, rows: Sequence[int]) -> Iterator[_Traced | None]:
    trace, finished = partial(_trace_row, settings), 0
    if (workers := len(rows) // _MIN_ROWS_PER_WORKER) > 1:
        from chronicle.ingest.workers import try_in_pool

        for traced in try_in_pool(trace, rows, workers):
            finished += 1
            yield traced
    yield from map(trace, rows[finished:])


def _trace_row(settings: Settings, row: int) -> _Traced | None:
    with open_archive(settings, Viewer("person")) as archive:
        if not (conversation := archive.by_row([row]).get(row)):
            return None
        first = fixes.first_untraced_turn(archive, conversation)
        try:
            return _Traced(conversation, first, list(_trace_conversation(archive, conversation, first)), "")
        except Exception as error:  # Otherwise this one conversation would stop every later sync here.
            fault = f"The fixes in {conversation.id} could not be traced ({type(error).__name__})."
            return _Traced(conversation, first, [], fault)


def _trace_conversation(archive: Archive, conversation: ConversationInfo, first_turn: int) -> Iterator[StoredFix]:
    traced_to: dict[tuple[int, str], int] = {}  # A rerun that fails in the same way was traced with the first run.
    wanted = archive.messages(conversation, first_turn, tool_output=True, wanted=_is_failure)
    for message in filter(can_report_errors, list(wanted)):
        sites = {
            (error_hash(signature), site.file_name): site
            for signature in signatures(message.text)
            for site in sites_in(message, signature)[:1]
            if _is_worth_tracing(site)
        }
        if not (new := {key: site for key, site in sites.items() if traced_to.get(key, -1) < message.position}):
            continue
        later = later_messages(archive, ErrorMatch(conversation, message, list(new.values()), False, 0))
        for key, site in new.items():
            attempt = trace_one(ErrorMatch(conversation, message, [site], False, 0), later)
            traced_to[key] = attempt.deciding_run.position - 1 if attempt.deciding_run else -1
            if attempt.is_fix and not attempt.replaced_by and _is_telling(fix := _known_fix(attempt, later)):
                yield StoredFix(key[0], message.turn, msgspec.msgpack.encode(fix))


def _is_failure(message: Message) -> bool:
    tool = message.tool
    return message.kind == "tool_result" and tool is not None and tool.outcome == "failed" and bool(tool.command)


def _is_worth_tracing(site: ErrorSite) -> bool:
    """Not if the message says what to do. Each conflict is new, and a test that says nothing may fail for anything."""
    if site.is_static:
        return not _ADVICE.search(site.line)
    return not site.line.startswith("CONFLICT") and bool(complaints_of(site) or not failed_test(site.line))


def _is_telling(fix: KnownFix) -> bool:
    """Not if it only edits documents, or if a compiler's or linter's own message leads to it, as to an import."""
    if not fix.edits or fix.edits != fix.changes:
        return True
    if not fix.site.is_static:
        return fix.site.file.endswith(".md") or not all(edit.path.endswith(".md") for edit in fix.edits)
    added = [line for edit in fix.edits for line in edit.added]
    removed = [line for edit in fix.edits for line in edit.removed]
    new_words = set(_WORD.findall(" ".join(added))) - set(_WORD.findall(" ".join(removed)))
    return not (new_words <= set(_WORD.findall(fix.site.line)) or all(map(is_import, added + removed)))


def _known_fix(attempt: FixAttempt, later: Sequence[NumberedMessage]) -> KnownFix:
    conversation, failure, [site] = attempt.match.conversation, attempt.match.message, attempt.match.sites
    assert attempt.deciding_run, "a fix was seen to work"
    changes = [
        _known_step(step, conversation.folder.root)
        for step in sorted(attempt.changes, key=lambda step: step.message.position)
    ]
    remark = attempt.remark or (
        None if attempt.left_out else closing_remark(later, failure, attempt.deciding_run.position)
    )
    # A linter's complaints are fixed together, so the edits at other lines are for other complaints.
    at_the_line = [step for step in changes if site.is_static and site.source in (*step.removed, *step.added)]
    changes = at_the_line[:1] or changes
    return KnownFix(
        site=site,
        command=failure.tool.command if failure.tool else "",
        causes=[] if site.has_place else causes_in(output_lines(failure.text)),
        turn=failure.turn,
        time=attempt.deciding_run.message.time or conversation.ended,
        changes=changes,
        passed=_known_step(attempt.deciding_run, conversation.folder.root),
        remark=without_announcements(remark)[:_MAX_CHARS] if remark else "",
        is_waiver=site.is_static and any(_waives(step, site) for step in changes),
    )


def _waives(step: KnownStep, site: ErrorSite) -> bool:
    def count(lines: list[str]) -> int:
        waivers = [found[0] for line in lines if (found := _WAIVER.search(line))]
        return sum(not rules or any(rule in each for rule in rules) for each in waivers)

    rules = rules_in(site.line)
    return count(step.added) > count(step.removed)


def _known_step(step: FixStep, root: str) -> KnownStep:
    if not isinstance(step, FileEdit):
        return KnownStep(step.command, relative_path(step.folder, root))
    added = [*step.added, *(step.context if isinstance(step, EditExcerpt) else ())]
    removed, added = (
        [line[:_MAX_CHARS] for line in dict.fromkeys(side)][:_MAX_LINES] for side in (step.removed, added)
    )
    return KnownStep("", relative_path(step.path, root), removed, added)
