"""Telling which of the changes between a failure and the next run may have been its remedy."""

import re
from collections.abc import Sequence

from msgspec import Struct

from chronicle.activity import shell
from chronicle.activity.diagnostics import ErrorSite, error_site, is_diagnostic, is_test_file, output_lines
from chronicle.activity.edits import FileEdit
from chronicle.activity.retries import is_check
from chronicle.activity.shell_edits import writes_known_files
from chronicle.model import NumberedMessage, Outcome
from chronicle.paths import basename
from chronicle.recall.bearing import AT_THE_LINE, NAMED, NEXT_TO_THE_LINE, SAME_FILE, Bearing, is_comment

MAX_CHANGES = 3  # Shown for one error.
_MAX_FILES_OF_ONE_FIX = 2
_MIN_LINE_CHARS = 9
_BOOKKEEPING = re.compile(r"git (?:-C \S+ )?(?:add|commit|push|fetch|branch|stash|fsck|count-objects)\b|gh |.* --abort")
_LOOKING = re.compile(r"\S+ --?version|(?:docker(?: compose)? (?:ps|images)|\S+ (?:list|ls|show|status)|lsof)(?: .*)?")
_INSTALLING = re.compile(r"(?:pip|npm|pnpm|yarn|bun|uv|poetry|cargo|go|gem|brew|apt(?:-get)?) (?:install|add|get|i) ")
_IMPORT = re.compile(r"""(?:import|from|use|using|#include) |(?:\w+ )?"[\w./-]+"$|.* = require\(""")
_PRINTING = re.compile(r"(?i)(?:^|\.)(?:f?print(?:f|ln)?|logf?|debug|dbg|puts|e?println)!?\(|^\w*log\w* :?= ")
_SKIP = re.compile(r"\.(?:[Ss]kip(?:f|Now)?|xfail|todo)\b|^x(?:it|test)\(|#\[ignore|@(?:Disabled|Ignore)\b")


class FollowUpRun(Struct, frozen=True):
    """A command that ran after the error."""

    message: NumberedMessage  # Its result.
    command: str
    outcome: Outcome
    is_retry: bool
    same_error: int = 0  # How many times it has the error.
    folder: str = ""  # Where it ran, if the failed command ran elsewhere.
    gives_up: bool = False  # It aborts the merge that had the conflict.

    @property
    def position(self) -> int:
        return self.message.position


FixStep = FileEdit | FollowUpRun


class Remedy(Struct, frozen=True):
    changes: list[FixStep]
    is_certain: bool  # They name the error's line or its subject, or they are one piece of work and all that was done.
    level: int  # How closely they are tied to the error, from 0 to `AT_THE_LINE`.


def is_change(step: FixStep) -> bool:
    """Commands that only look, check or keep books change nothing. One that writes a file is already an edit."""
    if isinstance(step, FileEdit):
        return True
    if step.is_retry or shell.is_read_only(step.command) or writes_known_files(step.command):
        return False
    working = shell.working_steps(step.command)
    if any(each.text.startswith("git init") for each in working):  # An experiment in a repository of its own.
        return False
    # A program that failed, or whose output was only looked at through a pipe, is not known to have done anything.
    if step.outcome != "ok" and len(working) < 2 and (step.outcome == "failed" or "|" in step.command):
        return False
    return not working or not all(map(_changes_nothing, working))


def _changes_nothing(step: shell.ShellStep) -> bool:
    return (
        step.only_prints
        or (is_check(step) and "-o" not in step.arguments)
        or bool(_BOOKKEEPING.match(step.text) or _LOOKING.fullmatch(step.command))
    )


def undoes(later: FileEdit, edit: FileEdit) -> bool:
    """Not if it only adds words to the edit's lines."""
    added = {line for line in edit.added if len(line) >= _MIN_LINE_CHARS}
    if later.path != edit.path or not added or not added <= set(later.removed):
        return False
    return not set(re.findall(r"\w+", " ".join(added))) <= set(re.findall(r"\w+", " ".join(later.added)))


def choose_remedy(bearing: Bearing, steps: Sequence[FixStep], was_checked: bool) -> Remedy:
    """`was_checked` says that a run followed the steps, and showed the error to be gone."""
    steps = steps if bearing.site.is_static else _without_repairs(steps)
    scored = [
        (
            bearing.of_edit(step)
            if isinstance(step, FileEdit)
            else bearing.of_command(step.command, step.outcome == "ok"),
            step,
        )
        for step in filter(is_change, steps)
    ]
    best = max((score for score, _ in scored), default=0)
    level = next(level for level in (AT_THE_LINE, NEXT_TO_THE_LINE, NAMED, SAME_FILE, 0) if best >= level)
    if bearing.site.is_static or (best >= NAMED and not bearing.site.test):
        # Several complaints are usually fixed at once, each where it points.
        chosen = [each for each in scored if each[0] >= (level if level == AT_THE_LINE else best)]
        if level == NAMED and bearing.site.is_compile_error:  # Both a name's definition and its use may have changed.
            chosen = [each for each in scored if each in chosen or _is_in_file_of(*each, bearing.site)]
        is_one_fix = 0 < len({_content(step) for _, step in chosen}) <= (MAX_CHANGES if best else 1)
        # A linter's complaint can also go away by itself, as when a cache is renewed, while others are being fixed.
        is_one_fix = is_one_fix and (best > 0 or bearing.is_only_error or bearing.site.is_compile_error)
    else:
        chosen, is_one_fix = _at_run_time(scored, bearing, was_checked)
    # Where nothing else tells them apart, the last change before a run is the likeliest.
    ranked = sorted(chosen, key=lambda each: -each[0]) if best >= NAMED else reversed(chosen)
    distinct: dict[object, FixStep] = {}
    for _, step in ranked:
        focused = bearing.focus(step) if isinstance(step, FileEdit) else step
        distinct.setdefault(_content(focused), focused)
    return Remedy(list(distinct.values())[:MAX_CHANGES], best >= NAMED or (was_checked and is_one_fix), level)


def _is_in_file_of(score: int, step: FixStep, site: ErrorSite) -> bool:
    """Whether it is an edit to the error's file that has one of its names."""
    return score > NAMED and isinstance(step, FileEdit) and basename(step.path) == site.file_name


def _without_repairs(steps: Sequence[FixStep]) -> Sequence[FixStep]:
    """Leave out the edits that answer a compiler's or linter's complaints about earlier ones."""
    kept: list[FixStep] = []
    faulted: set[str] = set()
    for step in steps:
        if (
            isinstance(step, FollowUpRun)
            and any(map(is_check, shell.steps(step.command)))
            and any(isinstance(each, FileEdit) for each in kept)
        ):
            lines = output_lines(step.message.text)
            faulted = {error_site([line], 0).file_name for line in lines if is_diagnostic(line)}
        if not (isinstance(step, FileEdit) and basename(step.path) in faulted):
            kept.append(step)
    return kept


def removes_test(step: FixStep, site: ErrorSite) -> bool:
    """Whether the step deletes, renames or skips the failed test."""
    if not site.test:
        return False
    if isinstance(step, FollowUpRun):
        file = basename(site.suite) or site.file_name
        deleting = (each for each in shell.steps(step.command) if "rm" in (each.program, *each.arguments[:1]))
        return is_test_file(file) and any(file in map(basename, each.arguments) for each in deleting)
    if not any(defines_test(line, site.test) for line in step.old):
        return False
    at = next((at for at, line in enumerate(step.new) if defines_test(line, site.test)), None)
    return at is None or any(_SKIP.search(line) and line in step.added for line in step.new[max(0, at - 2) : at + 3])


def defines_test(line: str, test: str) -> bool:
    name = re.escape(test)
    return test in line and bool(re.search(rf"""\b(?:func|def|fn|fun|void) {name}\(|\(["'`]{name}["'`],""", line))


def _at_run_time(
    scored: list[tuple[int, FixStep]], bearing: Bearing, was_checked: bool
) -> tuple[list[tuple[int, FixStep]], bool]:
    """The cause of a failure at run time may be anywhere. Also say whether the changes are one piece of work."""
    site = bearing.site

    def is_for_another_test(edit: FileEdit) -> bool:
        is_elsewhere = bool(site.file) and is_test_file(edit.path) and basename(edit.path) != site.file_name
        return is_elsewhere and not (edit.removed and bearing.is_only_error)

    edits = [
        step
        for score, step in scored
        if isinstance(step, FileEdit)
        and (changes_behavior(step) or (score >= NAMED and step.added and not all(map(is_comment, step.added))))
        and not is_for_another_test(step)
    ]
    chosen = [
        (score, step)
        for score, step in scored
        if not edits
        or step in edits
        or (score >= NAMED and not site.test and not isinstance(step, FileEdit))
        or _installs(step)
    ]
    if not (bearing.is_only_error and was_checked):  # The other changes may be for other failures, or later work.
        chosen = [each for each in chosen if each[0] >= NEXT_TO_THE_LINE] or chosen
    limit = MAX_CHANGES * (2 if 0 < len({edit.path for edit in edits}) <= _MAX_FILES_OF_ONE_FIX else 1)
    if 0 < len(chosen) <= MAX_CHANGES:
        return chosen, True
    named = [each for each in chosen if each[0] >= NAMED]
    # Among many edits to tests, the few to the code that they test are what makes one pass.
    to_code: list[tuple[int, FixStep]] = [
        (score, step) for score, step in chosen if isinstance(step, FileEdit) and not is_test_file(step.path)
    ]
    if site.test and 0 < len(to_code) <= MAX_CHANGES and all(score < AT_THE_LINE for score, _ in named):
        return to_code, True
    return (chosen, True) if 0 < len(chosen) <= limit else (named or chosen, False)


def _installs(step: FixStep) -> bool:
    """An edit that uses a new package is only half of a fix."""
    return isinstance(step, FollowUpRun) and any(_INSTALLING.match(each.command) for each in shell.steps(step.command))


def _content(step: FixStep) -> object:
    """Equal for edits that make the same change in several places."""
    if not isinstance(step, FileEdit):
        return step.command
    removed, added = (frozenset(re.findall(r"\w+|\S", " ".join(side))) for side in (step.removed, step.added))
    return (removed - added, added - removed) if removed != added else (*step.removed, *step.added)


def changes_behavior(edit: FileEdit) -> bool:
    """Not of an edit to documents, comments, imports or debugging output."""
    # A line that ends in a comma or an opening bracket goes on in the next.
    statements = re.sub(r"[,(]\n", " ", "\n".join((*edit.added, *edit.removed))).split("\n")
    code = [line for line in statements if re.search(r"\w", line) and not is_comment(line) and not is_import(line)]
    prints = sum(bool(_PRINTING.search(line)) for line in code)
    return not edit.path.endswith(".md") and (statements == [""] or prints * 3 < len(code) * 2)


def is_import(line: str) -> bool:
    return _IMPORT.match(line) is not None


def lasting(steps: list[FixStep]) -> list[FixStep]:
    """Without an edit that a later one took back, and without that later one if it did nothing else."""
    edits = [step for step in steps if isinstance(step, FileEdit)]
    dropped = set()
    for at, edit in enumerate(edits):
        if undoing := next((later for later in edits[at + 1 :] if undoes(later, edit)), None):
            dropped |= {id(edit), *([id(undoing)] if set(undoing.added) <= set(edit.removed) else [])}
    return [step for step in steps if id(step) not in dropped]
