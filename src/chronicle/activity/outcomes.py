"""How each command really ended. An app reports the shell's exit status, which `pytest | tail` makes 0 either way.

The archive stores the result, so all views agree. A change must raise `RULES_VERSION` in `archive/upgrade.py`.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from chronicle.activity.errors import failure_lines, line_starts
from chronicle.activity.shell import hides_exit_status, inner_command, steps
from chronicle.text.encoding import strip_ansi_colors

if TYPE_CHECKING:  # A hook imports this module, and has no time for msgspec.
    from chronicle.model import Outcome


class _Sign(NamedTuple):
    """A line of output that shows how a command ended."""

    keywords: tuple[str, ...]  # Every match has one of these.
    pattern: re.Pattern[str]


_SUMMARY_CHARS = 600  # Test runners and build tools state their result within this many characters of the end.
_SCANNED_CHARS = 20_000
_APP_REMARKS = ("(Bash completed with no output)", "Shell cwd was reset to ")  # Claude Code adds these as a last line.
_COMPOUND = re.compile(r"[|;&\n]")
# What a test runner prints only for a test that failed. A task runner may put `[name]` before it.
_FAILED_TEST = re.compile(
    r"\n(?:\[[\w:.-]+\] )? *(?:--- FAIL: |FAIL(?:\t|\r?\n| +\S+[./]\S)|FAILED (?:\S+::|\()|test result: FAILED)"
)
_TEST_PROGRESS = re.compile(r"^(?:=== RUN|--- PASS)", re.MULTILINE)
# Each is matched from the start of its line, because a test's name or a commit message may say "3 errors" too.
_FAILURE_SUMMARY = _Sign(
    ("fail", "Fail", " error", "Errors:", " issue", "FAIL", "not ok", "ELIFECYCLE"),
    re.compile(
        r"""^(?:\[[\w:.-]+\]\ )?[^\w\n]{0,80}(?:
            (?:(?:Test\w*(?:\ Files|\ Suites)?|Found):?\ +)?(?:\d+\ \w+(?:,|\ \||\ \()\ ?)*
            [1-9]\d*\ (?:fail(?:ed|ing|ures?)|errors?|issues?:)(?=[,.:]|\ in\ |\ \||\ \((?!.*\ 0\ remaining)|\s*$)
            |(?:Failed!|Tests\ run:|Tests:|Passed:).*\b(?:Fail(?:ed|ures)|Errors):\ +[1-9]
            |(?:ℹ\ )?fail\ [1-9]|not\ ok\ \d(?!.*\#\ TODO)|BUILD\ FAIL|ERROR\ task\ failed|ELIFECYCLE\b
        )""",
        re.MULTILINE | re.VERBOSE,
    ),
)
_TESTS_PASSED = _Sign(
    (" pass", "ok ", "ok\t", ": ok", "OK", "PASS", "0 failures", "fail 0", "Fail"),
    re.compile(
        r"\b[1-9]\d* pass(?:ed|ing)?\b|^(?:\[[\w:.-]+\] )?(?:ok\s|OK\b|PASS\b)|test result: ok|\b0 failures|^. fail 0"
        r"|\bFail(?:ed|ures): +0\b",
        re.MULTILINE,
    ),
)
_SUCCESS_SUMMARY = _Sign(
    ("Finished", "built in", "SUCCESS", "ucce", "passed", "0 errors", "0 issues", "0 remaining", " changed, "),
    re.compile(
        r"^ *Finished |built in \d|BUILD SUCCESS|Build succeeded|[Ss]uccessfully|^Success|All checks passed"
        r"|\b0 (?:errors|issues|remaining)\b|^ \d+ files? changed, ",
        re.MULTILINE,
    ),
)
# Compilers' and linters' diagnostics, and Git's refusals, none of which need say "error".
_OTHER_ERROR = re.compile(
    r"^(?:\[[\w:.-]+\] )?(?:\S+\.\w+:\d+:\d+: (?!warning|note)\S|CONFLICT \(|Traceback \(most recent)", re.MULTILINE
)
_OTHER_ERROR_HINTS = tuple(map(re.compile, (r":\d+:\d+: ", "CONFLICT", "Traceback")))
# Lines that quote other text: indented code or logs, a diff, an app's markup, a commit's subject, or what was fixed.
_QUOTING_LINE = re.compile(r"[ \t+<-]|(?:\[\S+ )?[0-9a-f]{7,40}[] ]|Found .* 0 remaining")
_COMPLAINT = re.compile(r"(?:fatal: .*|gh: .*\(HTTP \d+\)|[\w.-]+: .*No such file or directory)")
_FINAL_HEAD = re.compile(r"\| *head(?: +-(?:n *)?(\d{1,6}))? *\Z")
_ECHOED_STATUS = re.compile(r"""[;\n]\s*echo ["']?([^"'$\n]*)\$\?([^"'$\n]*)["']?\s*\Z""")


def real_outcome(command: str, reported: "Outcome", output: str) -> "Outcome":
    """Only an exit status of 0 counts as success. Where the shell hid the status, the output must show success too."""
    is_plain = _COMPOUND.search(command) is None
    # Most commands are one program whose status is beyond doubt, so spare them the parsing.
    is_certain = reported == "failed" or (reported == "ok" and "FAIL" not in output)
    if reported == "declined" or (is_plain and is_certain):
        return reported
    command = inner_command(command)
    output = strip_ansi_colors(output)
    if (last_line := output.rpartition("\n")[2]).startswith(_APP_REMARKS):
        output = output.removesuffix(last_line)
    working = [step for step in steps(command) if not step.only_prints]
    if not working:
        # An error in what it printed is that of a file or a log, unless a complaint is all that it printed.
        return "failed" if not is_plain and _COMPLAINT.fullmatch(output.strip()) else reported
    runs_tests = any(step.runs_tests for step in working)
    if runs_tests and "FAIL" in output and _FAILED_TEST.search(f"\n{output}\n"):
        return "failed"
    if reported == "failed":
        return "unknown" if _is_empty_search(command, output) else reported
    if reported == "ok" and not hides_exit_status(command):
        return reported
    if (status := _echoed_status(command, output)) is not None:
        return "failed" if status else real_outcome(_ECHOED_STATUS.sub("", command), "ok", output)
    if not output.strip():
        return reported if _shows_all_errors(command) else "unknown"
    if _shows_failure(output[-_SCANNED_CHARS:], runs_tests):
        return "failed"
    # Without an exit status the command may not have finished, so its output can show failure but not success.
    is_proven = reported == "ok" and _shows_success(output[-_SCANNED_CHARS:], runs_tests)
    return "ok" if is_proven and not _was_cut_short(command, output) else "unknown"


def _shows_failure(output: str, runs_tests: bool) -> bool:
    if any(_FAILURE_SUMMARY.pattern.match(output, start, end) for start, end in _lines(_FAILURE_SUMMARY, output, 0)):
        return True
    if not _has_error(output):
        return False
    end = _end_of_success(output, runs_tests)
    return _has_error(output[end:]) if end else not _TEST_PROGRESS.search(output)


def _shows_success(output: str, runs_tests: bool) -> bool:
    end = _end_of_success(output, runs_tests)
    # Passing tests often log errors. Elsewhere, an earlier error may be another step's.
    return end > 0 and (runs_tests or not _has_error(output[:end]))


def _end_of_success(output: str, runs_tests: bool) -> int:
    summary_start = max(0, len(output) - _SUMMARY_CHARS)
    end = max(_last_end(sign, output, summary_start) for sign in (_TESTS_PASSED, _SUCCESS_SUMMARY))
    return end or (_last_end(_TESTS_PASSED, output, 0) if runs_tests else 0)


def _last_end(sign: _Sign, output: str, start: int) -> int:
    """Return where the last line with the sign ends, or 0 if there is none."""
    lines = sorted(_lines(sign, output, start), reverse=True)
    return next((end for begin, end in lines if sign.pattern.search(output, begin, end)), 0)


def _lines(sign: _Sign, output: str, start: int) -> Iterator[tuple[int, int]]:
    """Yield the span of each line that has one of the sign's keywords. Searching only these is many times faster."""
    for line_start in line_starts(sign.keywords, output, start):
        line_end = output.find("\n", line_start)
        yield max(start, line_start), len(output) if line_end < 0 else line_end


def _has_error(output: str) -> bool:
    if not failure_lines(output) and not any(hint.search(output) for hint in _OTHER_ERROR_HINTS):
        return False  # This is the usual case, and far quicker than going line by line.
    lines = [line for line in output.split("\n") if not _QUOTING_LINE.match(line)]
    return any(_OTHER_ERROR.match(line, 0, 300) for line in lines) or bool(failure_lines("\n".join(lines)))


def _shows_all_errors(command: str) -> bool:
    """Whether the status is hidden only by pipes that pass an error on, as in `make 2>&1 | head`."""
    return (
        all(
            step.operator == "&&" or (step.operator == "|" and following.program in ("head", "tail", "tee", "cat"))
            for step, following in pairwise(steps(command))
        )
        and "2>&1" in command
        and not re.search(r"/dev/null|\btimeout |&\s*$", command)
    )


def _was_cut_short(command: str, output: str) -> bool:
    """Whether a final `head` dropped the rest, where a failure may be."""
    head = _FINAL_HEAD.search(command)
    return head is not None and len(output.strip().split("\n")) == int(head[1] or 10)


def _is_empty_search(command: str, output: str) -> bool:
    """The status of `make | grep error` is that of grep, which fails when there is no error."""
    last = steps(command)[-2:]
    is_filtered = len(last) == 2 and last[0].operator == "|" and last[1].program in ("grep", "egrep", "rg")
    return is_filtered and output.strip() in ("", "Exit code 1")


def _echoed_status(command: str, output: str) -> int | None:
    """Return the exit status that a final `echo "exit: $?"` printed."""
    echo = _ECHOED_STATUS.search(command) if "$?" in command else None
    status = echo and re.search(
        rf"^{re.escape(echo[1])}(\d{{1,3}}){re.escape(echo[2])}\s*\Z", output[-200:], re.MULTILINE
    )
    return int(status[1]) if status else None
