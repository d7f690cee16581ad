"""Telling the lines of a command's output that report a failure. The index depends on it: see `words.VERSION`."""

import re

_MOST_LINES = 8
_LONGEST_LINE = 300
_SCANNED_CHARS = 20_000  # At each end of the output, where programs say what went wrong.
_SIGNS = ("rror", "ERR", "xception", "FAIL", "ailed", "atal", "FATAL", "panic", "denied", "not found", "efused")
_FAILURE = re.compile(
    r"(?:Error|Exception)\b(?:[:\[]|$)|\berror(?::|\[| [A-Z]+\d)|\b(?:ERROR|ERR!|FAIL(?:ED)?|FATAL|ERR_\w+|E[A-Z]{4,}:)"
    r"|\b(?:[Ff]atal|panic):|panicked at|[Ff]ailed (?:to|with)|[Pp]ermission denied|command not found|onnection refused"
)


def error_lines(output: str, failed: bool = False) -> list[str]:
    """The distinct lines that name an error; or, of a failed run that has none, its last lines."""
    if len(output) > 2 * _SCANNED_CHARS:
        head, tail = output[:_SCANNED_CHARS], output[-_SCANNED_CHARS:]
        output = head.rpartition("\n")[0] + "\n" + tail.partition("\n")[2]
    signs = [sign for sign in _SIGNS if sign in output]
    if not signs and not failed:
        return []
    lines = output.split("\n")
    suspects = {line for sign in signs for line in lines if sign in line}
    found = list(dict.fromkeys(line.strip() for line in lines if line in suspects and _FAILURE.search(line.rstrip())))
    if not found and failed:
        found = [line.strip() for line in lines if line.strip()][-3:]
    if len(found) > _MOST_LINES:
        found = found[: _MOST_LINES // 2] + found[-_MOST_LINES // 2 :]
    return [line[:_LONGEST_LINE] for line in found]
