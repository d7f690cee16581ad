"""The fixes that were traced ahead of time, and choosing the one to offer when a command fails.

Nobody asked for it, so the bar is higher than in `fixes.py`: the error must be the same, and the fix must carry over.
"""

import hashlib
import re
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from chronicle.activity import shell
from chronicle.activity.diagnostics import ErrorSite, error_site, failed_test, is_diagnostic, output_lines
from chronicle.activity.signatures import Signature, error_message, signature_of, signatures
from chronicle.activity.summaries import is_commonplace
from chronicle.archive import fixes
from chronicle.archive.reading import Archive
from chronicle.text.masking import mask

_MAX_COMPLAINTS = 15  # Among more, an example for one of them is no help.
_CALL = re.compile(r"[A-Za-z_][\w.]*(?=\()")
_RULE_LABEL = re.compile(r"^(?!undefined)[\w-]+: | [(\[]\S+[)\]]$")
_CODE_NAME = re.compile(r"""[`'"][^`'"]{3,}[`'"]|\w\.[A-Za-z]|[a-z][A-Z]|[a-z]_[a-z]""")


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
    turn: int
    time: float | None
    changes: list[KnownStep]  # Empty if the fix is another command.
    passed: KnownStep  # The run that showed it to work.
    remark: str

    @property
    def edits(self) -> list[KnownStep]:
        return [step for step in self.changes if not step.command]


class Reminder(Struct, frozen=True):
    conversation_id: str
    is_here: bool  # It is of the viewer's project.
    fix: KnownFix
    error: int  # The hash of the present error.


class FailedCommand:
    def __init__(self, command: str, output: str) -> None:
        self.command, self.output = command, mask(output)  # The stored errors are masked.
        self.lines = output_lines(self.output)
        self.errors = {error_hash(each): each for each in signatures(self.output)}

    def sites(self, signature: Signature) -> list[ErrorSite]:
        found = signature.lines_in(self.lines, failed=True)[:_MAX_COMPLAINTS]
        return [error_site(self.lines, at, self.output) for at in found]


def error_hash(signature: Signature) -> int:
    text = " ".join((*signature.words, *signature.source_words))
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest(), signed=True)


def find_reminder(archive: Archive, failed: FailedCommand) -> Reminder | None:
    """Prefer a fix from this project, then one at the same place, then one that is a command, then the newest."""
    candidates = list(_candidates(archive, failed))
    return max(candidates, key=lambda each: each[0])[1] if candidates else None


def _candidates(archive: Archive, failed: FailedCommand) -> Iterator[tuple[tuple[bool, ...], Reminder]]:
    for error, signature in failed.errors.items():
        if not (stored := fixes.find(archive, error)):
            continue
        sites = failed.sites(signature)
        for conversation_id, project, data in stored:
            fix, is_here = msgspec.msgpack.decode(data, type=KnownFix), project == archive.here.project
            for site in sites:
                if _is_same_error(fix, site) and _carries_over(fix, site, failed, is_here):
                    rank = is_here, _is_same_file(fix, site), not fix.edits
                    yield rank, Reminder(conversation_id, is_here, fix, error)


def _is_same_error(fix: KnownFix, site: ErrorSite) -> bool:
    """Equal signatures are not enough, since they leave out paths, and say only the name of a test that failed."""
    then, now = fix.site.line, site.line
    if not (signature_of(then).has_subject_of(now) and signature_of(now).has_subject_of(then)):
        return False
    return not failed_test(now) or complaints_of(site) == complaints_of(fix.site)


def complaints_of(site: ErrorSite) -> list[tuple[str, ...]]:
    """The words with which a test failed."""
    return [words for line in site.details if (words := signature_of(line).words)]


def _is_same_file(fix: KnownFix, site: ErrorSite) -> bool:
    return bool(site.file) and site.file_name == fix.site.file_name


def _carries_over(fix: KnownFix, site: ErrorSite, failed: FailedCommand, is_here: bool) -> bool:
    """Whether the same words are likely to have the same cause, and the output doesn't already give the remedy."""
    commands = [step.command for step in fix.changes or [fix.passed] if step.command]
    if not fix.edits and all(shell.split_command(each).command in failed.output for each in commands):
        return False
    then, now = _steps(fix.command), _steps(failed.command)
    if not fix.changes and not _programs(then) & _programs(now):
        return False  # The fix is another way to run a program that is not being run.
    if site.is_static and fix.edits:
        is_one_of_few = sum(map(is_diagnostic, failed.lines)) <= _MAX_COMPLAINTS
        return (is_here or _is_same_file(fix, site)) and is_one_of_few and _is_about_same_code(fix.site, site)
    if is_commonplace(error_message(site.line)):
        return is_here and (_is_same_file(fix, site) if site.file else then == now)
    return True


def _is_about_same_code(then: ErrorSite, now: ErrorSite) -> bool:
    """A linter or compiler says the same of code that needs quite another fix, unless its message names the code."""
    message = _RULE_LABEL.sub("", error_message(now.line))
    return bool(_CODE_NAME.search(message) or set(_CALL.findall(then.source)) & set(_CALL.findall(now.source)))


def _steps(command: str) -> set[tuple[str, ...]]:
    inner = shell.inner_command(command)
    return {(step.program, *step.arguments) for step in shell.working_steps(inner) or shell.steps(inner)}


def _programs(steps: set[tuple[str, ...]]) -> set[str]:
    return {step[0] for step in steps}
