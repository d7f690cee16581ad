"""Recognizing the same error in different runs, by its words without the paths, numbers and times that vary."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, pairwise

from msgspec import Struct

from chronicle.activity.diagnostics import failed_test, is_diagnostic, output_lines, without_location
from chronicle.activity.errors import failure_lines, is_failure_line, logical_line
from chronicle.activity.summaries import names_no_error
from chronicle.text.masking import REDACTED
from chronicle.text.words import STOP_WORDS, words

_MAX_SIGNATURES = 6
_MAX_PLAIN_LINES = 2
_PREFIX_WORDS = 7  # Enough to identify an error, however its line goes on.
_MAX_LABEL_WORDS = 3
_MAYBE_CUT_CHARS = 250  # A line this long may end in part of a word.
_CUT_LINE_WORDS = 20  # A line that has this many of the error's words may be cut off before the rest.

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
_QUOTED_SYMBOL = re.compile(r"(?<= )[`'][^\w\s`']{1,3}[`']")
_CODE_LABEL = re.compile(r"status|code|errno|error|http|signal")  # A number after one of these is an error code.
_COMPARISON = re.compile(r"\b(?:assert|[Ee]xpected|want)\b")
_CLAUSE_BREAK = re.compile(r"[.;:,!?] | [-(\[{]| at ")
_EXCEPTION = re.compile(r"\b\w*(?:Error|Exception)\b(?=:| \[|$)|(?<=\w\.)[A-Z][a-z]+[A-Z]\w*(?=: )")
_LOG_LEVEL = re.compile(r"\b(?:error|ERROR|ERR(?=!)|[Ff]atal|FATAL|panic|panicked at)\b")
_TRACEBACK_END = re.compile(r"(?:E +)?(?:[a-z_]\w*\.)*[A-Z]\w+(?::|$)")
_GRADLE_CAUSE = re.compile(r"^\* What went wrong:\n.*\n(?:> .*\n)*> (.+)", re.MULTILINE)
_PROGRESS = re.compile(r"(?:ok|PASS|Finished|Shell cwd|hint)\b|\?\s|--- (?:PASS|SKIP)|===|[#$✓] |--?\w|(?i:usage:)")
_TEST_PROGRESS = re.compile(r"ok\s|=== RUN|--- PASS")
# Many programs refuse in plain words, without "error".
_COMPLAINT = re.compile(
    r"(?i)\b(?:no|not|cannot|unknown|unrecognized|invalid|illegal|missing|needs?|needed|must|should|expected|want"
    r"|at (?:most|least)|error|failed|exclude)\b|n't\b"
)
_ASSERTION = re.compile(r"(?i)\b(?:expect(?:ed)?|should|equal|received)\b")
_FAILURE_WORDS = {"e", "error", "err", "exception", "fail", "failed", "failure", "failures", "fatal", "npm"}
GENERIC_WORDS = STOP_WORDS | _FAILURE_WORDS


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

    def may_be_in(self, lowered: str) -> bool:
        """A quick test that rules out most texts."""
        return bool(self.words) and all(word in lowered for word in (*self.words[:_PREFIX_WORDS], *self.source_words))

    def has_subject_of(self, line: str) -> bool:
        """A path in the message itself, as in `a.txt: No such file`, is its subject. So is a quoted symbol."""
        if not all(symbol in line for symbol in _QUOTED_SYMBOL.findall(self.line)):
            return False
        return line.endswith(":") or all(
            name in line for name in basenames_in(re.sub(r"\w+://\S+", "", error_message(self.line)))
        )

    def lines_in(self, lines: Sequence[str], failed: bool) -> list[int]:
        """The indexes of the `output_lines` with this error. Unless the command `failed`, they must look like one."""
        word, found = max(self.words[:_PREFIX_WORDS], key=len), []
        for at, line in enumerate(lines):
            if not line.endswith(":") and word not in line.lower():
                continue
            # A line that ends in a colon goes on in the next, unless that one has the whole error.
            following = next(filter(None, lines[at + 1 : at + 3]), "") if line.endswith(":") else ""
            if self._is_reported_by(line, failed) or (
                following
                and self._is_reported_by(f"{line} {following}", failed)
                and not self._is_reported_by(following, failed)
            ):
                found.append(at)
        return found

    def _is_reported_by(self, line: str, failed: bool) -> bool:
        return (failed or is_failure_line(line) or is_diagnostic(line)) and self._matches(_normalize(line))

    def _matches(self, line: _NormalizedLine) -> bool:
        for start in (index for index, word in enumerate(line.words) if word == self.words[0]):
            rest = line.words[start:]
            shared = min(len(rest), len(self.words))
            if rest[:shared] != self.words[:shared]:
                continue
            # `ValueError: bad price` must not match `ValueError: bad price list`. Words that name no exception may be
            # a fragment of a message, so they can end anywhere.
            ends_cleanly = start + shared in line.clause_ends or not _EXCEPTION.search(self.line)
            if (ends_cleanly or shared >= _PREFIX_WORDS) if shared == len(self.words) else shared >= _CUT_LINE_WORDS:
                return True
        return False


def signatures(error_text: str) -> list[Signature]:
    """The signatures of the most specific error lines in a message or a whole output. Empty if it names no error."""
    lines = list(filter(None, output_lines(error_text)))
    if len(lines) == 1:
        only = signature_of(lines[0])
        return [] if names_no_error(only.line) or names_no_error(" ".join(only.words)) else _distinct([only])
    for candidates in _error_lines_by_kind(lines):
        if found := _distinct([signature for line in candidates if (signature := _specific_signature(line, lines))]):
            half = _MAX_SIGNATURES // 2
            return found if len(found) <= _MAX_SIGNATURES else found[:half] + found[-half:]
    return []


def _error_lines_by_kind(lines: list[str]) -> Iterator[list[str]]:
    """The lines that may be the error, surest kind first."""
    yield [line for line in lines if is_diagnostic(line) or line.startswith("CONFLICT (")]
    said = [line for line in lines if not _PROGRESS.match(line)]
    text, tests = "\n".join(said), list(filter(failed_test, lines))
    if not tests and (gradle := _GRADLE_CAUSE.search(text)):
        yield [gradle[1]]
    failures = [*_traceback_ends(text), *failure_lines(text)]
    # pytest marks an exception with an `E`, whatever its name.
    exceptions = list(filter(_EXCEPTION.search, [*failures, *(line for line in said if line.startswith("E "))]))
    # pip and uv put a cross before the explanation of their error, as some test runners do before a failed test.
    if tests and not (tests[0].startswith("×") and any(line.startswith("error: ") for line in said)):
        # Tests that pass log errors too, and a plain `Error:` says less than the name of the test that failed.
        typed = [line for line in exceptions if not error_message(line).startswith("Error")]
        raised = [line for line in exceptions if _is_thrown(line, lines) and not _ASSERTION.search(line)]
        yield typed or raised
        yield tests
    if any(map(_TEST_PROGRESS.match, lines)) and "FAIL" in lines:
        # The failed test's name was cut off. Apart from its complaints, this is what tests that passed logged.
        yield [line for line in said if line.startswith("panic: ") or _is_located_complaint(line)]
        return
    yield exceptions + [line for line in failures if _LOG_LEVEL.search(line)]
    weaker = failure_lines(text, failed=True)
    yield [line for line in weaker if line in failures or _COMPLAINT.search(line)]
    yield weaker
    rest = [line for line in said if not names_no_error(line)]
    if usage := [line for line in lines if line.lower().startswith("usage:")]:  # The rest is the program's help.
        around = {*lines[: lines.index(usage[0])], lines[-1]}
        rest = [line for line in rest if line in around]
    yield list(filter(_COMPLAINT.search, rest))[:_MAX_PLAIN_LINES] or usage[:1]
    # A short output may be a message in any language, unless a tool's summary shows it to be the end of a longer one.
    if len([line for line in lines if not line.startswith("Exit code")]) == len(rest) <= _MAX_PLAIN_LINES:
        yield rest


def _is_located_complaint(line: str) -> bool:
    return without_location(line) != line and _COMPLAINT.search(line) is not None


def _is_thrown(line: str, lines: list[str]) -> bool:
    """Whether a stack frame follows it."""
    return any(one == line and other.startswith("at ") for one, other in pairwise(lines))


def signature_of(line: str) -> Signature:
    found = _normalize(error_message(line)).words
    return Signature(line, found[:-1] if len(line) >= _MAYBE_CUT_CHARS else found)


def error_message(line: str) -> str:
    """The line without what a logger, shell, compiler or test runner puts in front of an error."""
    line = _MISSING_PROGRAM.sub(r"\1: command not found", line[:1000])
    if (message := without_location(line)) != line and is_diagnostic(line):
        return re.sub(r"^(?:error|warning):? (?=[A-Z]|\w+:)", "", message)
    if exception := _EXCEPTION.search(line):
        return line[exception.start() :]
    level = _LOG_LEVEL.search(message)
    # In `retry failed with error: timeout`, the words before "error" are part of the message.
    is_label = level and (level[0].isupper() or len(_normalize(message[: level.start()]).words) <= _MAX_LABEL_WORDS)
    if level and is_label and len(_normalize(message[level.end() :]).words) > 1:
        return re.sub(r"^\]?(?: +\[[^\]]*\])*:?", "", message[level.end() :])
    return re.sub(r"^E +|^(?:\S*sh|\(eval\))(?::(?: line )?\d+)?: ", "", message)


def basenames_in(text: str) -> set[str]:
    """The last part of each path in the text."""
    return {re.split(r"[/\\]", path.rstrip("/"))[-1] for path in _PATH.findall(text[:200_000])}


def _traceback_ends(text: str) -> Iterator[str]:
    """The last line of each Python traceback, even if its exception is not named `…Error` or `…Exception`."""
    for traceback in text.split("Traceback (most recent call last):")[1:]:
        if line := next(filter(_TRACEBACK_END.match, map(str.strip, traceback.split("\n"))), ""):
            yield logical_line(line, 0)


def _specific_signature(line: str, all_lines: list[str]) -> Signature | None:
    """None if the line is too generic to identify an error."""
    line_words = _normalize(error_message(line)).words
    if names_no_error(line) or GENERIC_WORDS.issuperset(line_words):
        return None
    if len(line_words) > 1:
        return Signature(line, line_words)
    # A bare `AssertionError` is identified by the code above it. pytest puts an `E` on lines that are otherwise empty.
    above = all_lines[: all_lines.index(line)] if line in all_lines else []
    source = next((found for other in reversed(above) if (found := _normalize(other).words) not in ((), ("e",))), ())
    return Signature(line, line_words, source[:_PREFIX_WORDS]) if source else None


def _distinct(found: list[Signature]) -> list[Signature]:
    """Drop repeats, even with words put in front, and signatures that have only stop words to look up."""
    by_words: dict[tuple[str, ...], Signature] = {}
    for each in found:
        is_repeat = any(each.words[at:] in by_words for at in range(max(1, len(each.words) - 2)))
        if not is_repeat and not STOP_WORDS.issuperset(each.index_words):
            by_words[each.words] = each
    return list(by_words.values())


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
