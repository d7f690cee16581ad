"""Putting together what one conversation did about an error: the changes, the words, and how it ended."""

import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from chronicle.activity.diagnostics import ErrorSite, failed_test, is_diagnostic, output_lines
from chronicle.activity.edits import FileEdit
from chronicle.archive.reading import Archive
from chronicle.model import NumberedMessage
from chronicle.paths import basename
from chronicle.recall.aftermath import Aftermath, Verdict, later_messages
from chronicle.recall.bearing import AT_THE_LINE, NAMED, Bearing, Remark
from chronicle.recall.occurrences import ErrorMatch
from chronicle.recall.remedies import (
    FixStep,
    FollowUpRun,
    Remedy,
    changes_behavior,
    choose_remedy,
    is_change,
    lasting,
    undoes,
)

_MAX_CHANGES = 3  # For one error.
_CHECKED = ("passed", "came_back", "other_error")  # A run showed the error to be gone.


class FixAttempt(Struct, frozen=True):
    match: ErrorMatch
    verdict: Verdict
    changes: list[FixStep]  # Those that bear on the error.
    is_certain: bool  # See `Remedy`.
    left_out: list[FixStep]  # The other changes before the deciding run.
    deciding_run: FollowUpRun | None
    remark: Remark | None
    replaced_by: FileEdit | None  # A later edit that took a change back.

    @property
    def is_fix(self) -> bool:
        """Whether it shows a remedy that was seen to work."""
        return self.verdict in ("passed", "reworded") and self.is_certain


def trace_fix(archive: Archive, match: ErrorMatch) -> FixAttempt:
    """Several errors are traced one by one. The one that lasted longest gives the verdict."""
    later = later_messages(archive, match)
    attempts = [_Tracer(match, site, later).trace() for site in match.sites]
    slowest = max(
        attempts, key=lambda each: (each.verdict != "passed", each.deciding_run.position if each.deciding_run else 0)
    )
    certain = [each for each in attempts if each.is_certain] or attempts
    changes = {_identity(step): step for each in reversed(certain) for step in each.changes}
    return replace(
        slowest,
        changes=[changes[each] for each in sorted(changes)],
        is_certain=certain[0].is_certain,
        left_out=[step for step in slowest.left_out if _identity(step) not in changes],
        remark=next((each.remark for each in certain if each.remark), None),
    )


class _Tracer:
    def __init__(self, match: ErrorMatch, site: ErrorSite, later: Sequence[NumberedMessage]) -> None:
        self._match, self._site, self._later = match, site, later
        self._after = Aftermath(match, site, later)
        self._verdict, self._deciding = self._after.verdict()
        self._end = self._deciding.position if self._deciding else self._after.end_of_work(self._after.failures[-1])

    def trace(self) -> FixAttempt:
        failures = [failure for failure in self._after.failures if failure.position < self._end]
        is_in_command = self._verdict == "reworded" or (self._after.is_slip and self._verdict != "passed")
        steps = [] if is_in_command else self._after.between(failures[0], self._end)
        made = list(filter(is_change, steps))
        # A change helped only if the next run had less of the error.
        helped = [
            (failure, following.position if following else self._end)
            for failure, following in zip(failures, [*failures[1:], None], strict=True)
            if following is None or following.same_error < failure.same_error
        ]
        remedies = [self._remedy(failure, end) for failure, end in helped] if made else []
        surest = max(((each.is_certain, each.level) for each in remedies), default=(False, 0))
        changes = [step for each in remedies if (each.is_certain, each.level) == surest for step in each.changes]
        is_certain = surest[0] and self._is_borne_out(surest[1]) if made else self._verdict in ("passed", "reworded")
        is_one_piece = (
            self._verdict != "passed"
            and len(made) == len(changes)
            and any(isinstance(step, FileEdit) for step in changes)
        )
        is_guess = not (is_certain or is_one_piece)
        since = helped[0][0]
        remark = self._bearing(since).remark(
            self._replies(since), [] if is_guess else changes, range(since.position, self._end)
        )
        if is_guess:  # Then only what the agent itself tied to the error is worth showing.
            changes = [step for step in made if remark and step.message.turn == remark.message.turn]
        changes = changes[:_MAX_CHANGES]
        left_out = [step for step in made if _identity(step) not in map(_identity, changes)]
        undoing = self._undoing(changes)
        return FixAttempt(self._match, self._verdict, changes, is_certain, left_out, self._deciding, remark, undoing)

    def _is_borne_out(self, level: int) -> bool:
        """Changes are weak evidence for an error without a place, unless its command then passed."""
        if self._site.line_number or self._site.test or level == AT_THE_LINE:
            return True
        # Tests that pass log errors too, which a runner shows only while some test fails.
        is_logged = re.search(r"^(?:--- )?FAIL(?:ED)?\b", self._match.message.text, re.MULTILINE) is not None
        return self._verdict in ("passed", "came_back") and (level > 0 or not is_logged)

    def _remedy(self, failure: FollowUpRun, end: int) -> Remedy:
        """The error may have gone before the command passed, while other errors were still being fixed."""
        bearing, window = self._bearing(failure), lasting(self._after.between(failure, end))
        overall = choose_remedy(bearing, window, was_checked=self._verdict in _CHECKED)
        for run in (step for step in window if isinstance(step, FollowUpRun) and self._after.shows_it_gone(step)):
            before = [step for step in window if step.message.position < run.position]
            remedy = choose_remedy(bearing, before, was_checked=True)
            # A compiler may stop before it comes to the error, so its silence is not enough.
            is_tied = remedy.level > 0 and remedy.level >= min(overall.level, NAMED)
            if is_tied if self._site.is_static else remedy.is_certain:
                return remedy
        return overall

    def _undoing(self, changes: list[FixStep]) -> FileEdit | None:
        edits = [step for step in changes if isinstance(step, FileEdit) and changes_behavior(step)]
        later = (step for step in self._after.steps if isinstance(step, FileEdit) and step.message.position > self._end)
        return next((step for step in later for edit in edits if undoes(step, edit)), None)

    def _bearing(self, failure: FollowUpRun) -> Bearing:
        lines = output_lines(failure.message.text)
        if self._site.is_static:
            is_only_error = sum(map(is_diagnostic, lines)) <= failure.same_error
        else:
            is_only_error = len(set(filter(None, map(failed_test, lines)))) <= 1
        return Bearing(self._site_at(failure), failure.message.text, is_only_error, self._replies(failure))

    def _site_at(self, failure: FollowUpRun) -> ErrorSite:
        """The site as that run reported it, with the code around it if the agent read that next."""
        sites = [self._site] if failure.message is self._match.message else self._after.sites_in(failure.message)
        site = next((each for each in sites if each.source == self._site.source), sites[0])
        rows = "|".join(str(site.line_number + step) for step in (0, -1, 1))
        for message in self._later:
            if not site.line_number or message.position < failure.position or not (tool := message.tool):
                continue
            if site.file_name in map(basename, tool.writes):
                break
            if site.file_name in map(basename, tool.reads):
                code = dict(re.findall(rf"(?m)^ *({rows})(?:→|\t|: | \| )(.*)", message.text))
                if line := code.get(str(site.line_number)):
                    return replace(site, source=site.source or line.strip(), nearby=tuple(code.values()))
        return site

    def _replies(self, failure: FollowUpRun) -> list[NumberedMessage]:
        """What the agent said from the failure to the deciding run, and in its next reply."""
        texts = [each for each in self._later if each.kind == "text" and each.aside == self._match.message.aside]
        said = [each for each in texts if failure.position < each.position < self._end]
        if self._deciding and self._deciding.is_retry and self._verdict != "unconfirmed":
            said += [each for each in texts if each.position > self._end][:1]
        replies = [each for each in said if each.role == "assistant"]
        # Without a place or a check to go by, only the first reaction is sure to be about the error.
        is_traceable = self._site.line_number or self._site.test or self._deciding or self._verdict == "no_command"
        return replies if is_traceable else replies[:1]


def _identity(step: FixStep) -> tuple[int, str]:
    return step.message.position, step.path if isinstance(step, FileEdit) else ""
