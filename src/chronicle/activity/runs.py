"""How a command really went, and whether a later one is another try at it."""

import re
from itertools import pairwise

from chronicle.activity.errors import error_lines
from chronicle.activity.shell import ShellStep, hides_status, plain_form, working_steps
from chronicle.model import ConversationInfo, Outcome, ToolCall
from chronicle.paths import absolute, canonical
from chronicle.text.encoding import strip_control_chars

_CLOSING_CHARS = 600
_SUCCESS = re.compile(
    r"\b[1-9]\d* pass(?:ed|ing)\b|^(?:ok|OK|PASS)\b|test result: ok|^ *Finished |built in \d|\b0 failures"
    r"|BUILD SUCCESS|Build succeeded|[Ss]uccessfully|^Success|All checks passed|\b0 errors",
    re.MULTILINE,
)
_COUNTED_FAILURES = re.compile(r"\b[1-9]\d* (?:fail(?:ed|ing|ures?)|errors?)\b")
_STILL_RUNNING = re.compile(r"Command running in background|Command was .{0,20}backgrounded|Process running with")
_WRONG_PLACE = re.compile(
    r"no such file|not found|ENOENT|(?:could not|cannot|can't) find|not a git repo", re.IGNORECASE
)
# With one of these added, a command may pass without having tried what failed.
_EVASIONS = re.compile(
    r"-[kmth]$|-run$|-D(?:test|skipTests)|--(?:help|version|dry-run|co|collect-only|list\w*|no-run|deselect|ignore"
    r"|exclude|skip|filter|grep|tests|test-?[nN]ame-?[pP]attern)$"
)
_VALUELESS_FLAG = re.compile(r"-[qvxs]+$|--(?:quiet|verbose|release|)$|-.*=")
_CHECKER = re.compile(r"test|jest|mocha|rspec|phpunit|mypy|ruff|lint")


def needs_output(tool: ToolCall) -> bool:
    """Whether the exit status alone doesn't tell how it went."""
    return tool.outcome == "unknown" or (tool.outcome == "ok" and hides_status(tool.command))


def outcome_of(tool: ToolCall, output: str) -> Outcome:
    """Only an exit status of 0 is a success; where a pipe hid the status, the output must say so too."""
    if _STILL_RUNNING.match(output):
        return "unknown"
    if not needs_output(tool):
        return tool.outcome
    closing = strip_control_chars(output[-_CLOSING_CHARS:])
    if _COUNTED_FAILURES.search(closing):
        return "failed"
    if _SUCCESS.search(closing):
        return "unknown" if error_lines(closing) else tool.outcome
    return "failed" if error_lines(output) else "unknown"


def folder_of(conversation: ConversationInfo, tool: ToolCall) -> str:
    """Where the command's work ran. Unlike the rest of a tool, this is not yet masked."""
    return absolute(plain_form(tool.command)[0], absolute(tool.folder, canonical(conversation.folder.path)))


def is_retry(conversation: ConversationInfo, failed: ToolCall, errors: str, later: ToolCall) -> bool:
    """Whether `later` tries again all that `failed` tried. `errors` is what that one complained of."""
    if folder_of(conversation, failed) != folder_of(conversation, later) and not _WRONG_PLACE.search(errors):
        return False
    if plain_form(failed.command)[1] == plain_form(later.command)[1]:
        return True
    before, after = working_steps(failed.command), working_steps(later.command)
    # The text of an inline script is not among its steps, so two such scripts would look alike.
    if not before or "<<" in failed.command:
        return False
    return all(any(_repeats(step, errors, again) for again in after) for step in before)


def _repeats(step: ShellStep, errors: str, again: ShellStep) -> bool:
    if step.program != again.program:
        return False
    flags = {each.partition("=")[0] for each in again.arguments if each not in step.arguments and each.startswith("-")}
    if any(map(_EVASIONS.match, flags)):
        return False
    before, after = _operands(step), _operands(again)
    dropped = [each for each in before if not any(_covers(other, each) for other in after)]
    added = [
        each
        for each, is_value in after.items()
        if not is_value
        and not any(_covers(each, other) for other in before)
        and not (_is_path(each) and each in errors)
    ]
    # The whole suite includes the one test that failed.
    whole_suite = _CHECKER.search(" ".join((again.program, *after))) and not any(map(_is_path, after))
    return not added and all(whole_suite and (_is_path(each) or before[each]) for each in dropped)


def _operands(step: ShellStep) -> dict[str, bool]:
    """What it works on, less numbers and versions; and whether each may be just the value of a flag."""
    return {
        re.sub(r"^\./|\.\.\.$|(?:==|@)\d.*", "", word) or ".": (
            previous.startswith("-") and not _VALUELESS_FLAG.match(previous) and not _is_path(word)
        )
        for previous, word in pairwise(("", *step.arguments))
        if not word.startswith("-") and not word.isdigit()
    }


def _is_path(word: str) -> bool:
    return re.search(r"/|::|\.\w{1,4}$", word) is not None


def _covers(wide: str, narrow: str) -> bool:
    if wide == ".":
        return narrow == "." or _is_path(narrow)
    wide = wide.rstrip("/")
    return wide == narrow or narrow.startswith((f"{wide}/", f"{wide}::"))
