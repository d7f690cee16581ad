"""The fixes that were traced ahead of time, and choosing the one to offer when a command fails.

Nobody asked for it, so the bar is higher than in `fixes.py`: the error must be the same, and the fix must carry over.
"""

import hashlib
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import product

import msgspec
from msgspec import Struct

from chronicle.activity import shell
from chronicle.activity.diagnostics import ErrorSite, error_site, failed_test, is_diagnostic, output_lines
from chronicle.activity.errors import failure_lines
from chronicle.activity.signatures import Signature, error_message, signature_of, signatures
from chronicle.activity.summaries import is_commonplace, names_no_error
from chronicle.archive import fixes
from chronicle.archive.reading import Archive
from chronicle.paths import basename
from chronicle.text.masking import mask

_MAX_COMPLAINTS = 15  # Among more, an example for one of them is no help.
_MAX_CAUSES = 30
_WAIVERS_PER_REWRITE = 2  # With this many, waiving a rule is the project's custom.
_CALL = re.compile(r"[A-Za-z_][\w.]*(?=\()")
_RULE_LABEL = re.compile(r"^(?!undefined)[\w-]+: | [(\[]\S+[)\]]$")
_CODE_NAME = re.compile(
    r"""[`'"](?!(?:string|number|boolean|undefined|null|None)\b)\w[^`'"]{3,}[`'"]|\w\.[A-Za-z]|[a-z][A-Z]|[a-z]_[a-z]"""
)
_DESTRUCTIVE = re.compile(
    r"(?i)--(?:force|hard)|\b(?:rm|rmdir|del|delete|drop\w*|truncate|reset|restore|prune|clean)\b"
    r"|\bpush .*-f\b|\bcheckout (?:--|\.)|\bdown .*-v\b"
)


class KnownStep(Struct, frozen=True, array_like=True):
    """A command, or an edit."""

    command: str = ""
    path: str = ""  # The edited file, or the folder that the command moved to.
    removed: list[str] = []
    added: list[str] = []


class KnownFix(Struct, frozen=True, array_like=True):
    """It is stored, so a change to its fields must raise the version in `archive/fixes.py`."""

    site: ErrorSite
    command: str  # The one that failed.
    causes: list[int]  # See `causes_in`.
    turn: int
    time: float | None
    changes: list[KnownStep]  # Empty if the fix is another command.
    passed: KnownStep  # The run that showed it to work.
    remark: str
    is_waiver: bool  # It tells a linter to overlook the line.

    @property
    def edits(self) -> list[KnownStep]:
        return [step for step in self.changes if not step.command]


class Reminder(Struct, frozen=True):
    conversation_id: str
    is_here: bool  # It is of the viewer's project.
    fix: KnownFix


class FailedCommand:
    def __init__(self, command: str, output: str) -> None:
        self.command, self.output = command, mask(output)  # The stored errors are masked.
        self.lines = output_lines(self.output)
        self.errors = {error_hash(each): each for each in signatures(self.output)}

    @cached_property
    def causes(self) -> list[int]:
        return causes_in(self.lines)

    @cached_property
    def complaint_count(self) -> int:
        return sum(map(is_diagnostic, self.lines))

    @cached_property
    def steps(self) -> set[tuple[str, ...]]:
        return _steps(self.command)

    def sites(self, signature: Signature) -> list[ErrorSite]:
        found = signature.lines_in(self.lines, failed=True)[:_MAX_COMPLAINTS]
        return [error_site(self.lines, at, self.output) for at in found]


def error_hash(signature: Signature) -> int:
    text = " ".join((*signature.words, *signature.source_words))
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest(), signed=True)


def causes_in(output: list[str]) -> list[int]:
    """The hashes of all the `output_lines` that may say what went wrong, in order."""
    text = "\n".join(output)
    lines = [line for line in failure_lines(text, failed=True) if not names_no_error(line)][:_MAX_CAUSES]
    lines.sort(key=text.replace("\n", " ").find)
    return list(dict.fromkeys(error_hash(each) for each in map(signature_of, lines) if each.words))


def find_reminder(archive: Archive, failed: FailedCommand) -> Reminder | None:
    """The best of the fixes that apply. Of equals, the newest."""
    candidates = list(_candidates(archive, failed))
    return max(candidates, key=lambda each: each[0])[1] if candidates else None


def _candidates(archive: Archive, failed: FailedCommand) -> Iterator[tuple[tuple[int, ...], Reminder]]:
    for error, signature in failed.errors.items():
        known = [
            Reminder(conversation_id, project == archive.here.project, msgspec.msgpack.decode(data, type=KnownFix))
            for conversation_id, project, data in fixes.find(archive, error)
        ]
        is_waived_here = _is_usually_waived([each for each in known if each.is_here])
        for reminder, site in product(known, failed.sites(signature) if known else ()):
            if not _is_same_error(reminder.fix, site, failed):
                continue
            if site.is_static and reminder.fix.edits:
                applies = _edit_applies(reminder, site, failed, is_waived_here)
            else:
                applies = _remedy_applies(reminder, site, failed)
            if applies:
                yield _rank(reminder, site), reminder


def _rank(reminder: Reminder, site: ErrorSite) -> tuple[int, ...]:
    """A command carries over better than an edit, and the shortest waiver is the clearest example."""
    fix = reminder.fix
    waiver_lines = sum(len(edit.added) for edit in fix.edits) if fix.is_waiver else 0
    return reminder.is_here, not fix.edits, -waiver_lines, _is_same_file(fix, site)


def _is_same_error(fix: KnownFix, site: ErrorSite, failed: FailedCommand) -> bool:
    """Equal signatures are not enough. They leave out paths, and a line may only sum up what others explain."""
    then, now = fix.site.line, site.line
    if not (signature_of(then).has_subject_of(now) and signature_of(now).has_subject_of(then)):
        return False
    if failed_test(now):
        return complaints_of(site) == complaints_of(fix.site)
    if site.is_static or site.has_place or fix.site.has_place:
        return True
    is_excerpt = len(failed.lines) <= len(failed.causes) + 2  # It has hardly anything but error lines.
    return failed.causes == (fix.causes[: len(failed.causes)] if is_excerpt else fix.causes)


def complaints_of(site: ErrorSite) -> list[tuple[str, ...]]:
    """The words with which a test failed."""
    return [words for line in site.details if (words := signature_of(line).words)]


def _is_same_file(fix: KnownFix, site: ErrorSite) -> bool:
    return bool(site.file) and site.file_name == fix.site.file_name


def _edit_applies(reminder: Reminder, site: ErrorSite, failed: FailedCommand, is_waived_here: bool) -> bool:
    """An agent can rewrite the line that a compiler or linter points at. It can't guess a waiver or a fix elsewhere."""
    fix = reminder.fix
    if failed.complaint_count > _MAX_COMPLAINTS:
        return False
    if _is_same_file(fix, site) and site.source == fix.site.source:
        return True
    if not reminder.is_here:
        return False
    names_code = _CODE_NAME.search(_RULE_LABEL.sub("", error_message(site.line))) is not None
    if fix.is_waiver:
        return (
            is_waived_here or names_code or bool(set(_CALL.findall(site.source)) & set(_CALL.findall(fix.site.source)))
        )
    return names_code and all(basename(edit.path) != fix.site.file_name for edit in fix.edits)


def _is_usually_waived(known: list[Reminder]) -> bool:
    waived = {each.conversation_id for each in known if each.fix.is_waiver}
    rewritten = {each.conversation_id for each in known if not each.fix.is_waiver}
    return len(waived) >= _WAIVERS_PER_REWRITE * max(1, len(rewritten))


def _remedy_applies(reminder: Reminder, site: ErrorSite, failed: FailedCommand) -> bool:
    """Whether the same words are likely to have the same cause, and the output doesn't already give the remedy."""
    fix = reminder.fix
    commands = [step.command for step in fix.changes or [fix.passed] if step.command]
    if not fix.edits and all(shell.split_command(each).command in failed.output for each in commands):
        return False
    then, now = _steps(fix.command), failed.steps
    is_same_program = bool({step[0] for step in then} & {step[0] for step in now})
    if not fix.changes and not is_same_program:
        return False  # The fix is another way to run a program that is not being run.
    if any(map(_DESTRUCTIVE.search, commands)) and not (reminder.is_here and then & now):
        return False
    if not is_commonplace(error_message(site.line)):
        return True
    # Starting a database, say, serves every command that asks for the same host and port.
    is_setup = fix.changes and not fix.edits and error_message(site.line) == error_message(fix.site.line)
    if site.file or site.test:
        is_same_place = (site.file_name, site.test) == (fix.site.file_name, fix.site.test)
    else:
        is_same_place = then == now and not fix.edits
    return reminder.is_here and bool(is_same_place or (is_setup and is_same_program))


def _steps(command: str) -> set[tuple[str, ...]]:
    inner = shell.inner_command(command)
    return {(step.program, *step.arguments) for step in shell.working_steps(inner) or shell.steps(inner)}
