"""Telling the lines of a command's output that report a failure. The index depends on it: a change raises VERSION."""

import re
from collections.abc import Iterator

VERSION = 2

_MOST_LINES = 8
_LONGEST_LINE = 300
_SCANNED_CHARS = 20_000  # At each end of the output, where programs say what went wrong.
_COLOURS = re.compile(r"\x1b\[[0-9;]*[mK]")

# All output is searched for these signs, which is quick. Only the lines that have one meet the patterns.
_SIGNS = ("rror", "ERR", "xception", "FAIL", "ailed", "atal", "FATAL", "panic", "denied", "not found", "efused")
_FAILURE = re.compile(
    r"(?:Error|Exception)\b(?::| ?\[|$| \(\w+\):)|\berror(?: ?:|\[| [A-Z]+\d)|^(?:npm )?error |^\d+:\d+ +error "
    r"|\b(?:ERROR|ERR!|FAIL(?:ED|URE)?\b|FATAL|ERR_\w+|E[A-Z]{4,}:)|\b(?:[Ff]atal|panic):|panicked at|\] Error \d"
    r"|[Ff]ailed (?:to|with)|\b[1-9]\d* (?:failed|errors?)\b|^Error (?:from|response|in)\b|\(\w+Error\)$"
    r"|[Pp]ermission denied|command not found|: not found$|onnection refused|Unhandled exception"
)
# Common in healthy output too, so these are looked for only where a failure is known.
_COMPLAINT = re.compile(
    r"^(?:E:? |not ok |[✕✗×✖●] )|^\S+\.\w+:\d+(?::\d+)?: (?!warning|note|in )\S|^CONFLICT|\[rejected\]"
    r"|[Nn]o such (?:file|host|table|column)|Segmentation fault|undefined (?:reference|symbol)|^Killed|timed out"
    r"|\b(?:[Cc]annot|[Cc]an't|[Cc]ould not|[Uu]nable to) \w|is not recognized|already in use|out of memory"
)
_SOURCE_CODE = re.compile(r"(?:[>+-]|\d+ *[|:]|\S+:\d+:)?\s*(?:except|raise|throw|catch|class|def|return|#|//)\s")


def failure_lines(output: str, failed: bool = False) -> list[str]:
    """Every distinct line that names an error, in order. `failed`: it is known that something went wrong."""
    if "\x1b" in output:
        output = _COLOURS.sub("", output)
    starts = {start for sign in _SIGNS if sign in output for start in _starts_of_lines_with(sign, output)}
    suspects = dict.fromkeys(statement_at(output, start) for start in sorted(starts))
    found = [line for line in suspects if names_failure(line)]
    if failed:
        complaints = (line for each in output.split("\n") if _COMPLAINT.search(line := each.strip()[:_LONGEST_LINE]))
        found += [line for line in dict.fromkeys(complaints) if not _SOURCE_CODE.match(line)]
    return list(dict.fromkeys(found))


def error_lines(output: str, failed: bool = False) -> list[str]:
    """The first and last few of them; or, of a failed run that has none, its last lines."""
    if len(output) > 2 * _SCANNED_CHARS:
        head, tail = output[:_SCANNED_CHARS], output[-_SCANNED_CHARS:]
        output = head.rpartition("\n")[0] + "\n" + tail.partition("\n")[2]
    found = failure_lines(output, failed)
    if not found and failed:
        found = [line.strip()[:_LONGEST_LINE] for line in output.split("\n") if line.strip()][-3:]
    if len(found) > _MOST_LINES:
        found = found[: _MOST_LINES // 2] + found[-_MOST_LINES // 2 :]
    return found


def names_failure(line: str) -> bool:
    return _FAILURE.search(line) is not None and not _SOURCE_CODE.match(line)


def statement_at(output: str, start: int) -> str:
    """The line that starts there. One that ends in a colon, as a Rust panic does, goes on in the next."""
    line, _, rest = output[start : start + 4 * _LONGEST_LINE].partition("\n")
    line = line.strip()
    if line.endswith(":"):
        line += " " + rest.lstrip().partition("\n")[0]
    return line[:_LONGEST_LINE].rstrip()


def _starts_of_lines_with(sign: str, output: str) -> Iterator[int]:
    at = output.find(sign)
    while at >= 0:
        yield output.rfind("\n", 0, at) + 1
        end = output.find("\n", at)
        at = output.find(sign, end) if end >= 0 else -1
