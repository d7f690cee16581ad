"""The parts of an error line, and what the output around it adds: its file, its line of code and its test."""

import re
from collections.abc import Sequence
from itertools import takewhile

from msgspec import Struct

from chronicle.paths import basename, canonical
from chronicle.text.encoding import strip_control_chars

# What a task runner, Docker Compose, Turborepo or a CI log puts before each line of a program's output.
_LABEL = re.compile(
    r"(?:[^\t]*\t[^\t]*\t)?\d{4}-\d\d-\d\dT[\d:.]+Z (?:##\[error\])?|\[[a-z][\w:.@/-]*\] |[\w.-]+-\d+ +\| "
    r"|[\w@/-]+:[a-z][\w:-]*: (?=\S+\.\w+[:(])"
)
_FILE = r"(?:[A-Za-z]:)?[\w@./\\-]*\w\.[A-Za-z]\w{0,5}"
_LOCATION = re.compile(
    rf"(?:\w+: )?(?P<file>{_FILE})(?::(?P<line>\d{{1,7}})(?P<column>:\d+)?|\((?P<row>\d{{1,7}}),\d+\))(?::| -|(?= )) *"
)
_ANY_LOCATION = re.compile(rf"(?<![\w@./\\-])({_FILE})(?:[:(]|\", line )(\d{{1,7}})")
_ANY_FILE = re.compile(rf"(?<![\w@./\\-])(?:[\w@.-]*[/\\][\w@./\\-]*\.[a-z]{{1,5}}|(?<= in ){_FILE})(?![\w(/.])")
_ROW_OF_A_LIST = re.compile(r"(\d{1,7}):\d+ +(?:error|warning) ")  # ESLint names the file once, above these.
_LIBRARY = re.compile(r"site-packages|node_modules|/lib/python|/pkg/mod/|/\.cargo/|/usr/")
_CARETS = re.compile(r"[\s|]*[~^]+[~^-]*(?: .*)?")
_GUTTER = re.compile(r"^[>\s]*\d+ *\|")
_RULE = re.compile(r"[ ](?:\(([a-z][\w-]+)\)|\[([\w@/.=-]+)\]| ([\w@/]+-[\w/-]+))$")
_CODE = re.compile(r"\b[A-Z]{1,4}\d{3,5}\b")
_FAILED_TEST = re.compile(
    r"--- FAIL: (\w+)|FAILED \S+::(\w+)|_{3,} (?:\w+\.)?(\w+)\S* _{3,}$|(?:FAIL|ERROR): (test\w+) \("
    r"|---- (?:\w+::)*(\w+) stdout|test (?:\w+::)*(\w+) \.\.\. FAILED|[●✕×] (?:.* › )?(.+?)(?: \(?\d+ ?ms\)?)?$"
    r"|[\w.$]+ > (?:.* > )?(.+?)(?:\(.*\))? FAILED$"
    r"|(?:\[ERROR\] )?(?:[\w$]+\.)*(\w+)(?:\(\S*\))? .*<<< (?:FAILURE|ERROR)!"
)
# The file or class of a failed test: pytest's, Gradle's, Surefire's two forms, and Jest's heading.
_SUITE = re.compile(
    r"FAILED (\S+?)::|(?:\w+\.)*([\w$]+) > |(?:\[ERROR\] )?(?:\w+\.)*(\w+)\.\w+ .*<<<|.*\((?:\w+\.)*(\w+)\) .*<<<"
)
_SUITE_HEADING = re.compile(r"FAIL +(\S+\.\w+)")
_TEST_START = re.compile(r"=== (?:RUN|CONT|NAME) +(\w+)")
_MAX_LINES_ABOVE = 40


class ErrorSite(Struct, frozen=True):
    """Each part is empty if the output doesn't give it."""

    line: str  # Without a label.
    file: str = ""
    line_number: int = 0
    source: str = ""  # The line of code.
    test: str = ""
    suite: str = ""  # The test's file or class. Others may have a test of the same name.
    details: tuple[str, ...] = ()  # For a test's heading, the complaints under it.
    nearby: tuple[str, ...] = ()  # The lines of code around the source, if the agent read them.
    is_static: bool = False  # A compiler or linter reported it, so no code had to run.

    @property
    def file_name(self) -> str:
        return basename(canonical(self.file))

    @property
    def has_place(self) -> bool:
        """Whether it points at code, by a line or a test."""
        return bool(self.line_number or self.test)

    @property
    def is_compile_error(self) -> bool:
        """A linter names its rule. So do some compilers, which then pass for linters."""
        return self.is_static and not rules_in(self.line)


def output_lines(output: str) -> list[str]:
    return [
        without_label(line[:1000])
        for line in strip_control_chars(output.replace("\r\n", "\n").replace("\r", "\n")).split("\n")
    ]


def without_label(line: str) -> str:
    label = _LABEL.match(line := line.strip())
    return line[label.end() :].strip() if label else line


def without_location(line: str) -> str:
    location = _LOCATION.match(line)
    return line[location.end() :] if location else line


def is_diagnostic(line: str) -> bool:
    """Whether it is a compiler's or linter's complaint. These often have no word such as "error"."""
    location = _LOCATION.match(line)
    if not location or not (message := line[location.end() :]) or message.startswith(("note", ":")):
        return _ROW_OF_A_LIST.match(line) is not None
    if location["column"] or location["row"] or message.startswith("error"):
        return True
    # A test's own message may end in parentheses too. It gives its file without a folder.
    return bool(_RULE.search(message)) and ("/" in location["file"] or not is_test_file(location["file"]))


def rules_in(line: str) -> list[str]:
    """The names and codes of the rule that was broken, such as `errcheck`, `arg-type` and `TS2322`."""
    rule = _RULE.search(line)
    return [*filter(None, rule.groups() if rule else ()), *_CODE.findall(line)]


def failed_test(line: str) -> str:
    """The test's name, if the line says that a test failed."""
    found = None if "Tests run:" in line else _FAILED_TEST.match(line)
    return next(filter(None, found.groups())) if found else ""


def is_test_file(path: str) -> bool:
    return re.search(r"(?:^|[/\\])test_[^/]*$|(?:[._](?:test|spec)|Tests?)\.\w+$", path) is not None


def error_site(lines: Sequence[str], index: int, output: str = "") -> ErrorSite:
    """The error on one of an output's `output_lines`."""
    line, above, below = lines[index], lines[max(0, index - _MAX_LINES_ABOVE) : index], lines[index + 1 : index + 8]
    pointer = next((each for each in below[:2] if each.startswith("-->")), "")
    is_static = is_diagnostic(line) or bool(pointer)
    if row := _ROW_OF_A_LIST.match(line):
        file = next((each for each in reversed(above) if re.fullmatch(_FILE, each)), "")
        return ErrorSite(line, file, int(row[1]), is_static=True)
    frames = [each for each in reversed(above[-12:]) if each.startswith('File "')]
    frames += [each for each in below if each.startswith("at ")]
    places = (_ANY_LOCATION.search(each) for each in (line, pointer, *frames) if not _LIBRARY.search(each))
    named = _ANY_FILE.search(line)
    file, number = next(((place[1], int(place[2])) for place in places if place), (named[0] if named else "", 0))
    if is_static:
        return ErrorSite(line, file, number, _quoted_source(below), is_static=True)
    # Go indents what a failing test says. Anything else was printed by whichever test was running.
    if "--- FAIL" in output and f"\n{line}" in output and not line.startswith(("--- FAIL", "panic")):
        return ErrorSite(line, file, number)
    details = _complaints(lines, index)
    files = (place["file"] for place in map(_LOCATION.match, reversed(details)) if place)
    file, test = file or next(filter(is_test_file, files), ""), _enclosing_test(lines, index)
    return ErrorSite(line, file, number, test=test, suite=_suite(lines, index, test) if test else "", details=details)


def _suite(lines: Sequence[str], index: int, test: str) -> str:
    naming = (_SUITE.match(line) for line in (*lines[index::-1], *lines[index:]) if test in line and failed_test(line))
    found = next(filter(None, naming), None) or next(filter(None, map(_SUITE_HEADING.match, lines[index::-1])), None)
    return next(filter(None, found.groups())) if found else ""


def _complaints(lines: Sequence[str], index: int) -> tuple[str, ...]:
    """A verbose run prints them before the line that says that the test failed, and any other run after it."""
    if not (test := failed_test(lines[index])):
        return ()
    start = next((at for at in range(index, -1, -1) if _TEST_START.match(lines[at]) and test in lines[at]), None)
    after = takewhile(lambda line: failed_test(line) in ("", test) and line != "FAIL", lines[index + 1 : index + 200])
    own = [*after] if start is None else [*lines[start:index], *lines[index + 1 : index + 2]]
    return tuple(line for line in own if _LOCATION.match(line) or line.startswith(("E ", "panic: ")))[-2:]


def _quoted_source(below: Sequence[str]) -> str:
    """The line that the carets point at."""
    for at, line in enumerate(below[:6]):
        if is_diagnostic(line):
            break
        if at and _CARETS.fullmatch(line):
            return _GUTTER.sub("", below[at - 1]).strip()
    return ""


def _enclosing_test(lines: Sequence[str], index: int) -> str:
    """The nearest heading above names the test, unless that test passed."""
    if lines[index].startswith("error: "):  # The tool's own. pip's explanation of it looks like a test's heading.
        return ""
    for line in reversed(lines[: index + 1]):
        if name := failed_test(line):
            return name
        if start := _TEST_START.match(line):
            return start[1] if start[1] in map(failed_test, lines[index:]) else ""
    return next(filter(None, map(failed_test, lines[index:])), "") if _LOCATION.match(lines[index]) else ""
