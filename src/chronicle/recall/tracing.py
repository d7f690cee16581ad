"""Putting together what one conversation did about an error: the changes, the words, and how it ended."""

import re
from collections.abc import Sequence
from itertools import dropwhile
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from chronicle.activity.diagnostics import (
    ErrorSite,
    error_site,
    failed_test,
    is_diagnostic,
    output_lines,
    without_location,
)
from chronicle.activity.edits import FileEdit
from chronicle.archive.reading import Archive
from chronicle.model import NumberedMessage
from chronicle.paths import basename
from chronicle.recall.aftermath import MAX_TURNS_AT_ONCE, Aftermath, Verdict, later_messages
from chronicle.recall.bearing import AT_THE_LINE, NAMED, Bearing, EditExcerpt, is_comment
from chronicle.recall.occurrences import ErrorMatch
from chronicle.recall.remarks import Remark, best_remark, remark_on_removal
from chronicle.recall.remedies import (
    MAX_CHANGES,
    FixStep,
    FollowUpRun,
    Remedy,
    changes_behavior,
    choose_remedy,
    defines_test,
    is_change,
    lasting,
    undoes,
)

_WORKED = ("passed", "reworded")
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
    next_run: FollowUpRun | None  # With no remedy known, how the agent went on with the same job.
    unexplained: int = 0  # How many of the errors, the last in `match.sites`, no change is shown for.

    @property
    def is_fix(self) -> bool:
        """Whether it shows a remedy that was seen to work."""
        return self.verdict in _WORKED and self.is_certain


def trace_fix(archive: Archive, match: ErrorMatch) -> FixAttempt:
    """Several errors are traced one by one. The one that lasted longest gives the verdict."""
    later = later_messages(archive, match)
    attempts = [trace_one(replace(match, sites=[site]), later) for site in match.sites]
    slowest = max(
        attempts, key=lambda each: (each.verdict != "passed", each.deciding_run.position if each.deciding_run else 0)
    )
    shown = [each for each in attempts if each.is_certain] or attempts
    changes = {_step_key(step): step for each in reversed(shown) for step in each.changes}
    explained = [each.match.sites[0] for each in shown if each.changes]
    unexplained = [site for site in match.sites if site not in explained]
    return replace(
        slowest,
        match=replace(match, sites=[*explained, *unexplained]),
        changes=[changes[each] for each in sorted(changes)],
        is_certain=shown[0].is_certain,
        left_out=[step for step in slowest.left_out if _step_key(step) not in changes],
        remark=next((each.remark for each in shown if each.remark), None),
        unexplained=len(unexplained) if explained else 0,
    )


def trace_one(match: ErrorMatch, later: Sequence[NumberedMessage]) -> FixAttempt:
    after = Aftermath(match, match.sites[0], later)
    verdict, deciding = after.verdict()
    end = deciding.position if deciding else after.end_of_work(after.failures[-1])
    return _Tracer(match, later, after, verdict, deciding, end).trace()


class _Tracer(NamedTuple):
    match: ErrorMatch  # With one site.
    later: Sequence[NumberedMessage]
    after: Aftermath
    verdict: Verdict
    deciding: FollowUpRun | None
    end: int  # The position of the deciding run, or of the end of the work.

    @property
    def site(self) -> ErrorSite:
        return self.match.sites[0]

    def trace(self) -> FixAttempt:
        failures = [failure for failure in self.after.failures if failure.position < self.end]
        made = list(filter(is_change, self.after.between(failures[0], self.end)))
        if self.verdict in ("reworded", "gone") or (self.after.is_slip and self.verdict != "passed"):
            # The remedy is in the command, or in a file that the command itself wrote.
            call = self.deciding.message.tool if self.deciding else None
            made = [step for step in made if step.message.tool == call]
        # A change helped only if the next run had less of the error.
        helped = [
            (failure, following.position if following else self.end)
            for failure, following in zip(failures, [*failures[1:], None], strict=True)
            if following is None or following.same_error < failure.same_error or self._got_further(failure, following)
        ]
        since = helped[0][0]
        remedy = self._combined([self._remedy(failure, end) for failure, end in helped] if made else [])
        changes, is_tied, level = remedy.changes, remedy.is_certain, remedy.level
        is_plausible = self._is_plausible(changes, level, since)
        is_certain = is_tied and is_plausible and self._is_borne_out(level) if made else self.verdict in _WORKED
        # All that was done, or what names the error, is worth showing even if no run confirmed it.
        is_all = len(made) == len(changes) and any(isinstance(step, FileEdit) for step in changes)
        is_guess = not (is_certain or (is_plausible and self.verdict != "passed" and (is_all or is_tied)))
        span = range(since.position, self.end)
        remark = best_remark(self._bearing(since), self._replies(since), [] if is_guess else changes, span)
        if is_guess:  # Then only what the agent itself tied to the error is worth showing.
            changes = [step for step in made if remark and step.message.turn == remark.message.turn]
        if self.verdict == "test_removed" and (removal := self.after.removal_of_test(self.end)):
            others = [step for step in changes if _step_key(step) != _step_key(removal)]
            changes = [_definition_in(removal, self.site.test), *others]
            remark = remark_on_removal(self._replies(since), removal) or remark
        changes = changes[:MAX_CHANGES]
        is_certain = is_certain and self.verdict not in ("no_command", "test_removed")
        left_out = [step for step in made if _step_key(step) not in map(_step_key, changes)]
        undoing = self._undoing(changes)
        next_run = self.after.detour() if self.verdict == "not_retried" and not changes else None
        left_out = [step for step in left_out if step is not next_run]
        return FixAttempt(
            self.match, self.verdict, changes, is_certain, left_out, self.deciding, remark, undoing, next_run
        )

    def _combined(self, remedies: list[Remedy]) -> Remedy:
        """The surest of them. A test may have failed for several reasons in turn, so a few for it are all kept."""
        surest = max(((each.is_certain, each.level) for each in remedies), default=(False, 0))
        changes = [step for each in remedies if each.is_certain for step in each.changes]
        if not (self.site.test and 0 < len(changes) <= MAX_CHANGES):
            changes = [step for each in remedies if (each.is_certain, each.level) == surest for step in each.changes]
        return Remedy(changes[-MAX_CHANGES:] if self.site.test else changes, *surest)

    def _got_further(self, failure: FollowUpRun, following: FollowUpRun) -> bool:
        """Whether a rebase went on to its next commit, or the test to a later line without its last complaint."""
        if self.site.line.startswith("CONFLICT"):
            return "--continue" in following.command
        before, after = (self._site_at(run).details[-1:] for run in (failure, following))
        if not (before and after):
            return False
        complaint = without_location(before[0])
        return (
            complaint not in following.message.text
            and error_site(after, 0).line_number > error_site(before, 0).line_number
        )

    def _is_plausible(self, changes: Sequence[FixStep], level: int, failure: FollowUpRun) -> bool:
        """What is done for a later request has nothing to do with an error that points at no code."""
        if self.site.has_place or level == AT_THE_LINE or self.verdict == "no_command" or not changes:
            return True
        first = min(step.message.position for step in changes)
        if self.verdict == "passed":  # The agent may have asked before it acted.
            return first < self.after.end_of_request(failure)
        is_at_once = all(
            step.message.turn <= failure.message.turn + (MAX_TURNS_AT_ONCE if level else 1) for step in changes
        )
        return is_at_once and not self.after.was_prompted(failure.position, first)

    def _is_borne_out(self, level: int) -> bool:
        """Changes are weak evidence for an error without a place, unless its command then passed."""
        if self.site.has_place or level == AT_THE_LINE:
            return True
        # Tests that pass log errors too, which a runner shows only while some test fails.
        is_logged = re.search(r"^(?:--- )?FAIL(?:ED)?\b", self.match.message.text, re.MULTILINE) is not None
        return self.verdict in ("passed", "came_back") and (level > 0 or not is_logged)

    def _remedy(self, failure: FollowUpRun, end: int) -> Remedy:
        """The error may have gone before the command passed, while other errors were still being fixed."""
        bearing, window = self._bearing(failure), lasting(self.after.between(failure, end))
        overall = choose_remedy(bearing, window, was_checked=self.verdict in _CHECKED)
        for run in (step for step in window if isinstance(step, FollowUpRun) and self.after.shows_it_gone(step)):
            before = [step for step in window if step.message.position < run.position]
            remedy = choose_remedy(bearing, before, was_checked=True)
            # A compiler may stop before it comes to the error, so its silence is not enough.
            is_tied = remedy.level > 0 and remedy.level >= min(overall.level, NAMED)
            if is_tied if self.site.is_static else remedy.is_certain:
                return remedy
        return overall

    def _undoing(self, changes: list[FixStep]) -> FileEdit | None:
        edits = [step for step in changes if isinstance(step, FileEdit) and changes_behavior(step)]
        later = (step for step in self.after.steps if isinstance(step, FileEdit) and step.message.position > self.end)
        return next((step for step in later for edit in edits if undoes(step, edit)), None)

    def _bearing(self, failure: FollowUpRun) -> Bearing:
        lines = output_lines(failure.message.text)
        if self.site.is_static:
            is_only_error = sum(map(is_diagnostic, lines)) <= failure.same_error
        else:
            has_diagnostics = not self.site.has_place and any(map(is_diagnostic, lines))
            is_only_error = len(set(filter(None, map(failed_test, lines)))) <= 1 and not has_diagnostics
        return Bearing(self._site_at(failure), failure.message.text, is_only_error, self._replies(failure))

    def _site_at(self, failure: FollowUpRun) -> ErrorSite:
        """The site as that run reported it, with the code around it if the agent read that next."""
        sites = [self.site] if failure.message is self.match.message else self.after.sites_in(failure.message)
        site = next((each for each in sites if each.source == self.site.source), sites[0])
        rows = "|".join(str(site.line_number + step) for step in (0, -1, 1))
        for message in self.later:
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
        texts = [each for each in self.later if each.kind == "text" and each.aside == self.match.message.aside]
        said = [each for each in texts if failure.position < each.position < self.end]
        if self.deciding and self.deciding.is_retry and self.verdict != "unconfirmed":
            said += [each for each in texts if each.position > self.end][:1]
        replies = [each for each in said if each.role == "assistant"]
        # Without a place or a check to go by, only the first reaction is sure to be about the error.
        is_traceable = self.site.has_place or self.deciding or self.verdict == "no_command"
        return replies if is_traceable else replies[:1]


def _definition_in(removal: FixStep, test: str) -> FixStep:
    """The edit, from the test's definition on."""
    if not isinstance(removal, FileEdit):
        return removal
    removed = list(dropwhile(lambda line: not defines_test(line, test), removal.removed))
    added = [line for line in removal.added if not is_comment(line)]
    return EditExcerpt(removal.message, removal.path, removal.outcome, removed, added)


def _step_key(step: FixStep) -> tuple[int, str]:
    return step.message.position, step.path if isinstance(step, FileEdit) else ""
