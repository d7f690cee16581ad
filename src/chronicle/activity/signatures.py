"""Recognizing the same error in different runs, by its words without the paths, numbers and times that vary."""

import re
from collections.abc import Iterator
from itertools import accumulate, chain

from msgspec import Struct

from chronicle.activity.errors import failure_lines, is_failure_line, logical_line
from chronicle.text.encoding import strip_control_chars
from chronicle.text.masking import REDACTED
from chronicle.text.words import STOP_WORDS, words

_MAX_SIGNATURES = 6
_PREFIX_WORDS = 7  # Two lines that share this many words in a row match, however they continue.

_PATH = re.compile(
    r"""(?<![\w@./\\-])(?:
        \w+://[^\s'"`)]+
      | (?:[A-Za-z]:|~)?[/\\][^\s'"`:,()]+
      | (?:[\w.@-]+[/\\])+[\w.@-]+\.\w+
      | [\w-]+(?:\.[\w-]+)+(?=:\d|::|\(\d)
    )""",
    re.VERBOSE,
)
# Masked secrets, UUIDs, addresses, hashes, generated ids, dates, times, durations, sizes and line numbers.
_VARYING = re.compile(
    rf"{re.escape(REDACTED)}|\b[0-9a-fA-F]{{8}}(?:-[0-9a-fA-F]{{4}}){{3}}-[0-9a-fA-F]{{12}}\b|\b0x[0-9a-fA-F]+"
    r"|\b(?=[a-f]*\d)[0-9a-f]{7,}\b|\b[a-z]{2,5}[_-](?=[A-Za-z]*\d)[A-Za-z0-9]{6,}\b"
    r"|\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?(?:Jan|Feb|Mar|Apr|May|Ju[nl]|Aug|Sep|Oct|Nov|Dec) +\d+"
    r"|\b\d[\d-]*T[\d:.,]+Z?|\b\d[\d.]* ?(?:[mnµ]?s|[kKMG]i?B)\b|\blocalhost\b|\bline \d+"
)
_MISSING_PROGRAM = re.compile(r"command not found: (\S+)")  # zsh reverses the order that other shells use.
_CODE_LABEL = re.compile(r"status|code|errno|error|http|signal")  # A number after one of these is an error code.
_COMPARISON = re.compile(r"\b(?:assert|[Ee]xpected)\b")
_CLAUSE_BREAK = re.compile(r"[.;:,!?] | [-(\[{]| at ")
_EXCEPTION = re.compile(r"\b\w*(?:Error|Exception)\b(?=:| \[|$)|(?<=\w\.)[A-Z][a-z]+[A-Z]\w*(?=: )")
_LOG_LEVEL = re.compile(r"\b(?:error|ERROR|ERR(?=!)|[Ff]atal|FATAL|panic|panicked at)\b")
_TRACEBACK_END = re.compile(r"(?:E +)?(?:[a-z_]\w*\.)*[A-Z]\w+(?::|$)")
# Lines that tools print for any failure.
_BOILERPLATE = re.compile(
    r"could not compile|aborting due to|[Cc]ommand failed|ELIFECYCLE|A complete log|\] Error \d|^Exit code|^Traceback"
    r"|\d+ (?:failed|errors?)\b|exit(?:ed with)? (?:status|code)|(?:BUILD|Build) [Ff][Aa]"
    r"|^npm \S+ (?:path|command|code)"
)
_FAILURE_WORDS = {"e", "error", "err", "exception", "fail", "failed", "failure", "failures", "fatal", "npm"}
_GENERIC_WORDS = STOP_WORDS | _FAILURE_WORDS


class _NormalizedLine(Struct, frozen=True):
    words: tuple[str, ...]
    clause_ends: frozenset[int]  # The word counts at which a clause ends.


class Signature(Struct, frozen=True):
    line: str  # As it was given.
    words: tuple[str, ...]
    source_words: tuple[str, ...] = ()  # For an error without a message: from the line of code that raised it.

    @property
    def index_words(self) -> list[str]:
        """Words that any text with this error contains, for looking it up in the search index."""
        return list(dict.fromkeys(words(" ".join(self.words[:_PREFIX_WORDS]))))

    def may_be_in(self, text: str) -> bool:
        """A quick test that rules out most texts."""
        lowered = text.lower()
        return all(word in lowered for word in (*self.words[:_PREFIX_WORDS], *self.source_words))

    def find_in(self, text: str, failed: bool) -> str:
        """The line that reports this error, or "". Unless the command `failed`, the line must look like an error."""
        if not self.may_be_in(text):
            return ""
        for line in _lines_containing(text, max(self.words[:_PREFIX_WORDS], key=len)):
            if (failed or is_failure_line(line)) and self._matches(_normalize(line)):
                return line
        return ""

    def _matches(self, line: _NormalizedLine) -> bool:
        for start in (index for index, word in enumerate(line.words) if word == self.words[0]):
            rest = line.words[start:]
            shared = min(len(rest), len(self.words))
            if rest[:shared] != self.words[:shared]:
                continue
            # `ValueError: bad price` must not match `ValueError: bad price list`. Words that name no exception may be
            # a fragment of a message, so they can end anywhere.
            ends_cleanly = start + shared in line.clause_ends or not _EXCEPTION.search(self.line)
            if shared >= _PREFIX_WORDS or (shared == len(self.words) and ends_cleanly):
                return True
        return False


def signatures(error_text: str) -> list[Signature]:
    """The signatures of the most specific error lines in a message or a whole output."""
    text = strip_control_chars(error_text).strip()
    lines = list(filter(None, map(str.strip, text.split("\n"))))
    if len(lines) == 1:
        return _distinct([Signature(lines[0], _normalize(_strip_prefix(lines[0])).words)])
    failures = [*_traceback_ends(text), *failure_lines(text)]
    explicit = [line for line in failures if _EXCEPTION.search(line) or _LOG_LEVEL.search(line)]
    for candidates in (explicit, failure_lines(text, failed=True), lines[-2:]):
        if found := _distinct([signature for line in candidates if (signature := _signature_of(line, lines))]):
            half = _MAX_SIGNATURES // 2
            return found if len(found) <= _MAX_SIGNATURES else found[:half] + found[-half:]
    return []


def basenames_in(text: str) -> set[str]:
    """The last part of each path in the text."""
    return {re.split(r"[/\\]", path)[-1] for path in _PATH.findall(text[:200_000])}


def _traceback_ends(text: str) -> Iterator[str]:
    """The last line of each Python traceback, even if its exception is not named `…Error` or `…Exception`."""
    for traceback in text.split("Traceback (most recent call last):")[1:]:
        if line := next(filter(_TRACEBACK_END.match, map(str.strip, traceback.split("\n"))), ""):
            yield logical_line(line, 0)


def _signature_of(line: str, all_lines: list[str]) -> Signature | None:
    """None if the line is too generic to identify an error."""
    line_words = _normalize(_strip_prefix(line)).words
    if _BOILERPLATE.search(line) or _GENERIC_WORDS.issuperset(line_words):
        return None
    if len(line_words) > 1:
        return Signature(line, line_words)
    # A bare `AssertionError` is identified by the code above it. pytest puts an `E` on lines that are otherwise empty.
    above = all_lines[: all_lines.index(line)] if line in all_lines else []
    source = next((found for other in reversed(above) if (found := _normalize(other).words) not in ((), ("e",))), ())
    return Signature(line, line_words, source[:_PREFIX_WORDS]) if source else None


def _distinct(found: list[Signature]) -> list[Signature]:
    """Drop duplicates, and signatures that have only stop words to look up."""
    return list({each.words: each for each in found if not STOP_WORDS.issuperset(each.index_words)}.values())


def _strip_prefix(line: str) -> str:
    """Remove what a logger, shell or test runner puts in front of an error."""
    line = line[:1000]
    if exception := _EXCEPTION.search(line):
        return line[exception.start() :]
    level = _LOG_LEVEL.search(line)
    if level and len(_normalize(line[level.end() :]).words) > 1:
        return re.sub(r"^\]?(?: +\[[^\]]*\])*", "", line[level.end() :])
    return re.sub(r"^E +|^\S*sh(?:: line \d+)?: ", "", line)


def _normalize(line: str) -> _NormalizedLine:
    """Reduce a line to its stable words. The only numbers kept are error codes and the values of an assertion."""
    line = _MISSING_PROGRAM.sub(r"\1: command not found", line)
    stable = _VARYING.sub(" ", _PATH.sub(" ", line))
    is_assertion = _COMPARISON.search(stable) is not None
    clauses, previous = [], ""
    for clause in _CLAUSE_BREAK.split(stable.lower()):
        kept: list[str] = []
        for word in re.findall(r"\w+", clause):
            is_code = len(word) <= 4 and _CODE_LABEL.fullmatch(previous) and f"{previous} {word}" in clause
            is_http_status = len(word) == 3 and word[0] in "45" and previous.endswith("error")
            if not word.isdigit() or is_code or is_http_status or (is_assertion and (kept or "assert" in previous)):
                kept.append(word)
            previous = word
        clauses.append(kept)
    return _NormalizedLine(tuple(chain.from_iterable(clauses)), frozenset(accumulate(map(len, clauses))))


def _lines_containing(text: str, word: str) -> Iterator[str]:
    """The lines that contain the word. A line that follows one ending in a colon is joined to that one."""
    previous = ""
    for raw_line in strip_control_chars(text).split("\n"):
        if not (line := raw_line.strip()[:1000]):
            continue
        if previous.endswith(":") and word in f"{previous} {line}".lower():
            if is_failure_line(line):
                yield line
            yield f"{previous} {line}"
        elif word in line.lower():
            yield line
        previous = line
