"""What makes two errors the same failure: their words, without the paths, numbers and times that differ by run."""

import re
from collections.abc import Iterator
from itertools import accumulate

from msgspec import Struct

from chronicle.activity.errors import failure_lines, names_failure, statement_at
from chronicle.text.encoding import strip_control_chars
from chronicle.text.masking import REDACTED
from chronicle.text.words import STOP_WORDS, words

_MOST_SIGNATURES = 6
_OPENING_WORDS = 7  # So many words in a row settle it, however the two lines go on.

_PATH = re.compile(
    r"""(?<![\w@./\\-])(?:
        \w+://[^\s'"`)]+
      | (?:[A-Za-z]:|~)?[/\\][^\s'"`:,()]+
      | (?:[\w.@-]+[/\\])+[\w.@-]+\.\w+
      | [\w-]+(?:\.[\w-]+)+(?=:\d|::|\(\d)
    )""",
    re.VERBOSE,
)
_VARYING = re.compile(
    rf"{re.escape(REDACTED)}|\b[0-9a-fA-F]{{8}}(?:-[0-9a-fA-F]{{4}}){{3}}-[0-9a-fA-F]{{12}}\b|\b0x[0-9a-fA-F]+"
    r"|\b(?=[a-f]*\d)[0-9a-f]{7,}\b|\b[a-z]{2,5}[_-](?=[A-Za-z]*\d)[A-Za-z0-9]{6,}\b"
    r"|\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?(?:Jan|Feb|Mar|Apr|May|Ju[nl]|Aug|Sep|Oct|Nov|Dec) +\d+"
    r"|\b\d[\d-]*T[\d:.,]+Z?|\b\d[\d.]* ?(?:[mnµ]?s|[kKMG]i?B)\b|\blocalhost\b|\bline \d+"
)
_MISSING_PROGRAM = re.compile(r"command not found: (\S+)")  # As zsh puts it.
_CODE = re.compile(r"status|code|errno|error|http|signal")
_COMPARISON = re.compile(r"\b(?:assert|[Ee]xpected)\b")
_CLAUSE_BREAK = re.compile(r"[.;:,!?] | [-(\[{]| at ")
_EXCEPTION = re.compile(r"\b\w*(?:Error|Exception)\b(?=:| \[|$)|(?<=\w\.)[A-Z][a-z]+[A-Z]\w*(?=: )")
_LEVEL = re.compile(r"\b(?:error|ERROR|ERR(?=!)|[Ff]atal|FATAL|panic|panicked at)\b")
_RAISED = re.compile(r"(?:E +)?(?:[a-z_]\w*\.)*[A-Z]\w+(?::|$)")
# What a tool says of every failure alike.
_SUMMARY = re.compile(
    r"could not compile|aborting due to|[Cc]ommand failed|ELIFECYCLE|A complete log|\] Error \d|^Exit code|^Traceback"
    r"|\d+ (?:failed|errors?)\b|exit(?:ed with)? (?:status|code)|(?:BUILD|Build) [Ff][Aa]"
    r"|^npm \S+ (?:path|command|code)"
)
_EMPTY_WORDS = STOP_WORDS | {"e", "error", "err", "exception", "fail", "failed", "failure", "failures", "fatal", "npm"}


class Shape(Struct, frozen=True):
    words: tuple[str, ...]
    ends: frozenset[int]  # After how many words each clause ends.


class Signature(Struct, frozen=True):
    line: str  # As it was pasted.
    words: tuple[str, ...]
    beside: tuple[str, ...] = ()  # For an error with no message: the line that raised it.

    @property
    def index_words(self) -> list[str]:
        """Words that every text holds in which this is found."""
        return list(dict.fromkeys(words(" ".join(self.words[:_OPENING_WORDS]))))

    def may_be_in(self, text: str) -> bool:
        lowered = text.lower()
        return all(word in lowered for word in (*self.words[:_OPENING_WORDS], *self.beside))

    def found_in(self, text: str, failed: bool) -> str:
        """The line that reports this failure, or "". Unless the run `failed`, it must read as an error."""
        if not self.may_be_in(text):
            return ""
        for line in _statements(text, max(self.words[:_OPENING_WORDS], key=len)):
            if (failed or names_failure(line)) and self._stands_in(_shape(line)):
                return line
        return ""

    def _stands_in(self, other: Shape) -> bool:
        for start in (place for place, word in enumerate(other.words) if word == self.words[0]):
            rest = other.words[start:]
            shared = min(len(rest), len(self.words))
            if rest[:shared] != self.words[:shared]:
                continue
            # `ValueError: bad price` is not `ValueError: bad price list`, but a few words alone may be any part.
            is_whole = start + shared in other.ends or not _EXCEPTION.search(self.line)
            if shared >= _OPENING_WORDS or (shared == len(self.words) and is_whole):
                return True
        return False


def signatures(paste: str) -> list[Signature]:
    """The paste's most telling error lines."""
    text = strip_control_chars(paste).strip()
    lines = [line for each in text.split("\n") if (line := each.strip())]
    if len(lines) == 1:
        return _distinct([Signature(lines[0], _shape(_core(lines[0])).words)])
    named = [*_raised(text), *failure_lines(text)]
    explained = [line for line in named if _EXCEPTION.search(line) or _LEVEL.search(line)]
    for tier in (explained, failure_lines(text, failed=True), lines[-2:]):
        if found := _distinct([each for line in tier if (each := _telling(line, lines))]):
            half = _MOST_SIGNATURES // 2
            return found if len(found) <= _MOST_SIGNATURES else found[:half] + found[-half:]
    return []


def file_names(text: str) -> set[str]:
    return {re.split(r"[/\\]", path)[-1] for path in _PATH.findall(text[:200_000])}


def _raised(text: str) -> Iterator[str]:
    """The line that closes each Python traceback, whatever its exception is called."""
    for trace in text.split("Traceback (most recent call last):")[1:]:
        closing = next((line for each in trace.split("\n") if _RAISED.match(line := each.strip())), "")
        if closing:
            yield statement_at(closing, 0)


def _telling(line: str, lines: list[str]) -> Signature | None:
    core = _shape(_core(line)).words
    if _SUMMARY.search(line) or _EMPTY_WORDS.issuperset(core):
        return None
    if len(core) > 1:
        return Signature(line, core)
    before = lines[: lines.index(line)] if line in lines else []
    source = next((said for each in reversed(before) if (said := _shape(each).words) and said != ("e",)), ())
    return Signature(line, core, source[:_OPENING_WORDS]) if source else None


def _distinct(found: list[Signature]) -> list[Signature]:
    return list({each.words: each for each in found if not STOP_WORDS.issuperset(each.index_words)}.values())


def _core(line: str) -> str:
    """Without what a logger or test runner puts in front."""
    line = line[:1000]
    if exception := _EXCEPTION.search(line):
        return line[exception.start() :]
    level = _LEVEL.search(line)
    if level and len(_shape(line[level.end() :]).words) > 1:
        return re.sub(r"^\]?(?: +\[[^\]]*\])*", "", line[level.end() :])
    return re.sub(r"^E +|^\S*sh(?:: line \d+)?: ", "", line)


def _shape(line: str) -> Shape:
    line = _MISSING_PROGRAM.sub(r"\1: command not found", line)
    steady = _VARYING.sub(" ", _PATH.sub(" ", line))
    compared = _COMPARISON.search(steady) is not None
    clauses, previous = [], ""
    for clause in _CLAUSE_BREAK.split(steady.lower()):
        kept: list[str] = []
        for word in re.findall(r"\w+", clause):
            is_code = len(word) <= 4 and _CODE.fullmatch(previous) and f"{previous} {word}" in clause
            is_status = len(word) == 3 and word[0] in "45" and previous.endswith("error")
            if not word.isdigit() or is_code or is_status or (compared and (kept or "assert" in previous)):
                kept.append(word)
            previous = word
        clauses.append(kept)
    return Shape(tuple(word for each in clauses for word in each), frozenset(accumulate(map(len, clauses))))


def _statements(text: str, word: str) -> Iterator[str]:
    """The lines that hold the word, each also as the sequel of a line that ends in a colon."""
    previous = ""
    for each in strip_control_chars(text).split("\n"):
        if not (line := each.strip()[:1000]):
            continue
        if previous.endswith(":") and word in f"{previous} {line}".lower():
            yield from ([line] if names_failure(line) else [])
            yield f"{previous} {line}"
        elif word in line.lower():
            yield line
        previous = line
