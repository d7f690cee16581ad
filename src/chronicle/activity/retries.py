"""Whether a later command checks again what a failed one checked, so that its success shows the error to be gone."""

import re
from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import pairwise

from chronicle.activity.diagnostics import ErrorSite, is_test_file, output_lines, rules_in
from chronicle.activity.errors import error_lines
from chronicle.activity.runs import CommandRun
from chronicle.activity.shell import ShellStep, only_prints, split_command, steps, working_steps
from chronicle.activity.summaries import names_no_error
from chronicle.paths import absolute, is_under

_WRONG_FOLDER = re.compile(
    r"no such file|not found|ENOENT|(?:could not|cannot|can't) find|not a git repo", re.IGNORECASE
)
# With one of these flags added, a command may pass without running the part that failed.
_SKIPPING_FLAG = re.compile(
    r"-h|-DskipTests|-short|--(?:help|version|dry-run|co|collect-only|list\w*|no-run|deselect|ignore|exclude|skip"
    r"|disable|enable-only|no-verify|abort)"
)
_SELECTING_FLAG = re.compile(r"-[kmt]|-run|-Dtest|--(?:filter|grep|tests|test-?[nN]ame-?[pP]attern)")
# Without one of these, the code that failed may be left out.
_INCLUDING_FLAG = re.compile(r"--?(?:tags|race|features|all-features|all-targets|enable|strict)")
_VALUELESS_FLAG = re.compile(r"-[qvxs]+$|--(?:quiet|verbose|release|)$|-.*=")
_TEST_OR_LINT_TOOL = re.compile(r"test|jest|mocha|rspec|phpunit|mypy|ruff|lint")
_LINTER = re.compile(r"lint|\b(?:vet|ruff|mypy|pyright|clippy|tsc|check|typecheck|flake8|rubocop|shellcheck)\b")
_BUILD = re.compile(r"\b(?:build|compile)\b")
_COMPILING = re.compile(r"test|vet|check|clippy")  # These subcommands compile the code too.
_PREPARATION = re.compile(r"(?:\S+ ){0,2}(?:\w*fmt|format)\b|(?:mkdir|rm|cp|mv|touch|chmod|sed|git add)\b")
_ECHOED_COMMAND = re.compile(r"[$>+] ([a-z][^…]*)")  # Task runners print the commands that they run.
_CONFLICT = re.compile(r"CONFLICT|could not apply|merge failed")
_CONCLUDING_A_MERGE = re.compile(r"\bgit .*(?:commit|--continue|--skip)")
_GIVING_UP_A_MERGE = re.compile(r"\bgit .*(?:--abort|reset --hard)")
_MISSING_PROGRAM = re.compile(r"command not found: (\S+)|(\S+): (?:command )?not found$")
_FAILED_UNIT = re.compile(r"^ ?FAIL[ \t]+(\S+[./]\S+)", re.MULTILINE)
_PASSED_UNIT = re.compile(r"^ ?(?:ok|PASS)[ \t]+(\S+)", re.MULTILINE)
_NO_TESTS = re.compile(r"no tests (?:to run|ran|found)|no test files|setup failed", re.IGNORECASE)
_INCIDENTAL = re.compile(r'(?<!\S)/[\w./-]*/|"[A-Z]\w* (?:\\.|[^"\\])*"')  # Absolute folders, and quoted prose.
_SHELL = re.compile(r"(?:\(eval\)|(?:/\S*/)?(?:ba|z|da)?sh):")
_USAGE = re.compile(
    r"(?im)(?:unknown|unrecognized|invalid|illegal|unexpected) (?:flag|option|argument|(?:sub)?command)|\barg\(s\)"
    r"|^usage: "
)
_UNKNOWN_NAME = re.compile(r"(?i)\bno .*\bfound|not found|no such|unknown|does not exist|did not match")
_HELP_FLAG = re.compile(r"-h|--help|--version")
_MISSING_PATH = re.compile(r"(?<!\S)/[^\s:]+")
_MAX_ECHOED = 10
_MIN_SHARED_WORDS = 0.5
_MAX_DROPPED_FLAGS = 0.2  # The share of its flags that a command can lose and still do the same.


class FailedRun:
    def __init__(self, run: CommandRun, site: ErrorSite) -> None:
        self.run, self._site = run, site
        self._errors = "\n".join([site.line, *error_lines(run.output, failed=True)])
        self._culprits = _culprits(working_steps(run.command), site, self._errors)
        self._echoed = _culprits(_echoed_steps(run), site, "")
        self._failed_units = set(_FAILED_UNIT.findall(run.output)) if not rules_in(site.line) else set()

    @cached_property
    def is_slip(self) -> bool:
        """Whether the command itself was at fault, as with a wrong path, flag or quote."""
        line, own = self._site.line, steps(self.run.command)
        is_from_reader = any(step.program == line.partition(":")[0] and step.is_passive for step in own)
        arguments = {word for step in own for word in step.arguments}
        rejects_argument = _UNKNOWN_NAME.search(line) and not arguments.isdisjoint(re.split(r"""[\s`'"]""", line))
        is_slip = is_from_reader or rejects_argument or _SHELL.match(line) or self._is_usage_error
        return bool(is_slip) and not self._site.has_place

    @property
    def is_conflict(self) -> bool:
        return _CONFLICT.search(self._errors) is not None

    @property
    def _is_usage_error(self) -> bool:
        return _USAGE.search(f"{self._site.line}\n{self.run.output[:300]}") is not None

    def is_given_up_by(self, later: CommandRun) -> bool:
        """After that, no commit is the resolution of this conflict."""
        return self.is_conflict and _GIVING_UP_A_MERGE.search(later.command) is not None

    def is_evaded_by(self, later: CommandRun) -> bool:
        """Whether `later` does the same with a flag that leaves out what failed. It is neither a retry nor a fix."""
        evading = _HELP_FLAG if self.is_slip or self.is_conflict else _SKIPPING_FLAG
        actions = _actions(self._culprits)
        own = {flag for step in self._culprits for flag in _flags(step)}
        again = [step for step in working_steps(later.command) if _actions([step]) <= actions]
        return bool(again) and all(any(map(evading.fullmatch, _flags(step).keys() - own)) for step in again)

    def is_retried_by(self, later: CommandRun) -> bool:
        if self._leaves_out_test(later):
            return False
        if not self._is_right_folder(later.folder):
            return is_under(self.run.folder, later.folder) and self._shows_unit_passing(later)
        if split_command(self.run.command).command == split_command(later.command).command:
            return True
        if self.is_conflict:
            return _CONCLUDING_A_MERGE.search(later.command) is not None
        continued = _actions(step for step in steps(later.command) if "--continue" in step.arguments)
        if continued & {action[:2] for action in _actions(self._culprits)}:
            return True
        # The body of a here-document is not among the steps, and a stash takes the changes away.
        if "<<" in self.run.command or "git stash" in self.run.command + later.command:
            return False
        if self._reruns_test(later) or self._shows_unit_passing(later):
            return True
        after = [*working_steps(later.command), *_echoed_steps(later)]
        return any(
            before and all(any(self._repeats(step, again) for again in after) for step in before)
            for before in (self._culprits, self._echoed)
        )

    def is_reworded_as(self, later: CommandRun) -> bool:
        """Whether `later` is another way of writing the command, which is the remedy for a mistake in it."""
        if missing := _MISSING_PROGRAM.search(self._site.line):
            program = missing[1] or missing[2]
            ran = (*working_steps(later.command), *_echoed_steps(later))
            return any(
                program == step.program or (program in step.arguments and "install" not in step.text) for step in ran
            )
        if self.is_conflict or "git stash" in later.command or not self._keeps_purpose(later):
            return False
        before, after = _words(self.run.command), _words(later.command)
        is_lone_slip = self.is_slip and len(working_steps(self.run.command)) < 2
        # Leaving out bad flags may leave little of a command.
        is_alike = (is_lone_slip and self._is_usage_error) or (
            len(before & after) >= _MIN_SHARED_WORDS * len(before if is_lone_slip else before | after)
        )
        ours, theirs = _actions(self._culprits or steps(self.run.command)[:1]), _actions(steps(later.command))
        return is_alike and all(any(other[: len(action)] == action for other in theirs) for action in ours)

    def _is_right_folder(self, folder: str) -> bool:
        """An agent's shell stays where an earlier `cd` left it, so a folder nearer to the error's file will do."""
        if folder == self.run.folder or _WRONG_FOLDER.search(self._errors):
            return True
        file = absolute(self._site.file, self.run.folder) if self._site.file else ""
        return is_under(folder, self.run.folder) and is_under(file, folder)

    def _keeps_purpose(self, later: CommandRun) -> bool:
        """It keeps the flags that the error does not complain of, and must not go on using a path that was missing."""
        words = {word for step in steps(later.command) for word in step.arguments}
        if _WRONG_FOLDER.search(self._site.line) and words.intersection(_MISSING_PATH.findall(self._site.line)):
            return False
        kept = {flag.lower() for step in steps(later.command) for flag in _flags(step)}
        flags = {flag for step in self._culprits for flag in _flags(step)}
        dropped = {flag for flag in flags if flag.lower() not in kept and flag not in self.run.output}
        return self.is_slip or len(dropped) <= _MAX_DROPPED_FLAGS * len(flags)

    def _leaves_out_test(self, later: CommandRun) -> bool:
        """Whether it reports the failed test as skipped, or names test files of which none has that test."""
        test, suite = re.escape(self._site.test), self._site.suite
        if test and re.search(rf"--- SKIP: {test} |::{test} (?:SKIPPED|XFAIL)|\b{test} \.\.\. ignored", later.output):
            return True
        testing = [step for step in working_steps(later.command) if step.runs_tests]
        paths = [word for step in testing for word in _operands(step) if is_test_file(word.partition("::")[0])]
        if not _is_path(suite) or not paths:
            return False
        operands = [word for step in testing for word in _operands(step)]
        return not any(
            (_includes(file, suite) or f"/{suite}".endswith(f"/{file}") or file.endswith(f"/{suite}"))
            and (not selected or selected[-1] == self._site.test or f"::{selected[-1]}::" in self.run.output)
            for file, *selected in (word.partition("[")[0].split("::") for word in operands)
        )

    def _reruns_test(self, later: CommandRun) -> bool:
        """Whether it selects the failed test by name, or shows it passing."""
        if not self._site.test:
            return False
        name = re.escape(self._site.test)
        passing = rf"(?m)--- PASS: {name} |\b{name}\b.* (?:PASSED|\.\.\. ok)|[✓✔√] (?:.* [›>] )?{name}(?: \(?\d.*)?$"
        if self._site.test in later.output and self._site.suite in later.output and re.search(passing, later.output):
            return True
        testing = [step for step in working_steps(later.command) if step.runs_tests]
        # A folder that it names must have the test's file.
        folders = [word for step in testing for word in _operands(step) if "/" in word and "." not in word]
        if _is_path(self._site.suite) and folders and not any(_includes(each, self._site.suite) for each in folders):
            return False
        return not _NO_TESTS.search(later.output) and any(map(self._selects_test, _selections(later)))

    def _shows_unit_passing(self, later: CommandRun) -> bool:
        """Whether the packages or files that were listed as failing are listed as passing, with all their tests."""
        if not self._failed_units or not (self._site.is_compile_error or not _selections(later)):
            return False
        flags = {flag for step in (*self._culprits, *self._echoed) for flag in _flags(step)}
        is_partial = any(
            _INCLUDING_FLAG.fullmatch(flag) and flag not in later.command + later.output[:1000] for flag in flags
        )
        return not is_partial and self._failed_units <= set(_PASSED_UNIT.findall(later.output))

    def _repeats(self, step: ShellStep, again: ShellStep) -> bool:
        """Whether `again` runs the same program on the same operands, on wider ones, or on a file in the errors."""
        if step.program != again.program or not self._has_fitting_flags(step, again):
            return False
        before, after = _operands(step), _operands(again)
        if self._site.is_compile_error and (verb := next(filter(_COMPILING.fullmatch, after), "")):
            before = {verb if _BUILD.fullmatch(word) else word: is_value for word, is_value in before.items()}
        dropped = [operand for operand in before if not any(_includes(other, operand) for other in after)]
        added = [
            operand
            for operand, may_be_flag_value in after.items()
            if not may_be_flag_value
            and not any(_includes(operand, other) for other in before)
            and not (_is_path(operand) and operand.rstrip("/") in f"{self._errors} {self.run.output[-2000:]}")
        ]
        # Running the whole suite includes the one test that failed, and so does running its file.
        is_suite = _TEST_OR_LINT_TOOL.search(" ".join(word for word in (again.program, *after) if " " not in word))
        is_narrowed = any(_is_path(word) and word.rstrip("/") in self._errors for word in after)
        may_drop = is_suite and (is_narrowed or not any(map(_is_path, after)))
        return not added and all((is_suite and before[each]) or (may_drop and _is_path(each)) for each in dropped)

    def _has_fitting_flags(self, step: ShellStep, again: ShellStep) -> bool:
        before, after = _flags(step), _flags(again)
        if not self._site.is_static and _only_compiles(again) and not _only_compiles(step):
            return False
        for flag, value in after.items():
            if _SKIPPING_FLAG.fullmatch(flag) and flag not in before:
                return False
            is_other_selection = _SELECTING_FLAG.fullmatch(flag) and before.get(flag) != value
            if is_other_selection and not self._site.is_compile_error and not self._selects_test(value):
                return False
        if not self._site.test and not self._site.is_static:  # Without a flag, it may do something else altogether.
            return all(
                flag in after or _VALUELESS_FLAG.match(flag) or _SELECTING_FLAG.fullmatch(flag) for flag in before
            )
        including = (flag for flag in before if _INCLUDING_FLAG.fullmatch(flag))
        is_needed = {"-race": "race" in self._errors.lower()}
        return all(
            flag in after and before[flag] in ("", after[flag]) for flag in including if is_needed.get(flag, True)
        )

    def _selects_test(self, selection: str) -> bool:
        names = (name.strip("^$()'\"") for name in selection.partition("/")[0].split("|"))
        test, suite = self._site.test, self._site.suite
        if suite and not _is_path(suite):  # As in `--tests shop.CartTest.addsVat` and `-Dtest=CartTest#addsVat`.
            return re.search(rf"\b{re.escape(suite)}(?:[.#](?:{re.escape(test)}|\*))?\*?(?:,|$)", selection) is not None
        return any(name and name in test for name in names)


def is_check(step: ShellStep) -> bool:
    """Whether the step builds, tests or lints, and so changes nothing that could fix an error."""
    words = " ".join((step.program, *step.arguments[:3]))
    if "--fix" in step.arguments or _PREPARATION.match(words):  # `rm test_old.py` runs no test.
        return False
    return bool(step.runs_tests or _LINTER.search(words) or _BUILD.search(words))


def _words(command: str) -> set[str]:
    """Not those of a step that only writes a file for the others to use."""
    own = (
        f"{step.text} {step.here_document}" for step in steps(command) if not (step.is_passive and step.here_document)
    )
    return set(re.findall(r"\w+", _INCIDENTAL.sub("", " ".join(own))))


def _only_compiles(step: ShellStep) -> bool:
    return step.arguments[:1] == ("test",) and "-c" in step.arguments


def _culprits(candidates: list[ShellStep], site: ErrorSite, errors: str) -> list[ShellStep]:
    """The steps of a compound command that may have reported the error."""
    if len(candidates) < 2:
        return candidates
    # A task runner's summary names the task that failed.
    summary = " ".join(line for line in errors.split("\n") if names_no_error(line) or "script" in line.lower())
    named = [
        step
        for step in candidates
        if step.arguments and re.search(rf"[\[` ]{re.escape(step.arguments[-1])}[]`: ]", summary)
    ]
    if not site.has_place:  # As in `failed to push`.
        named = named or [step for step in candidates if step.arguments and f" {step.arguments[0]} " in site.line]
    checks = [step for step in candidates if not _PREPARATION.match(step.command)]
    by_kind = []
    if site.test or (site.is_compile_error and is_test_file(site.file)):
        by_kind = [step for step in checks if step.runs_tests]
    elif site.is_static:
        pattern = _LINTER if rules_in(site.line) else _BUILD
        by_kind = [step for step in checks if pattern.search(" ".join((step.program, *step.arguments[:3])))]
    return named or by_kind or checks or candidates


def _echoed_steps(run: CommandRun) -> list[ShellStep]:
    echoes = filter(None, map(_ECHOED_COMMAND.fullmatch, output_lines(run.output[:1000])[:_MAX_ECHOED]))
    return [] if only_prints(run.command) else [step for echo in echoes for step in working_steps(echo[1])]


def _actions(candidates: Iterable[ShellStep]) -> set[tuple[str, ...]]:
    """Each program with its subcommands."""
    found = set()
    for step in candidates:
        words = [word for word, is_value in _operands(step).items() if not is_value and re.fullmatch(r"[a-z-]+", word)]
        found.add((step.program, *words[:2]))
    return found


def _selections(run: CommandRun) -> list[str]:
    """The patterns by which the command picks its tests."""
    flags = (_flags(step) for step in working_steps(run.command) if step.runs_tests)
    return [value for each in flags for flag, value in each.items() if _SELECTING_FLAG.fullmatch(flag)]


@lru_cache(maxsize=1024)
def _flags(step: ShellStep) -> dict[str, str]:
    """Map each flag to what may be its value."""
    return {
        word.partition("=")[0]: word.partition("=")[2].strip("'\"") or ("" if after[:1] in "-." else after)
        for word, after in pairwise((*step.arguments, ""))
        if word.startswith("-")
    }


@lru_cache(maxsize=1024)  # Every later command is compared with each failure.
def _operands(step: ShellStep) -> dict[str, bool]:
    """Map each argument that is not a flag or number, without its version, to whether it may be a flag's value."""
    return {
        re.sub(r"^\./|\.\.\.$|(?:==|@)\d.*", "", word) or ".": (
            previous.startswith("-") and not _VALUELESS_FLAG.match(previous) and not _is_path(word)
        )
        for previous, word in pairwise(("", *step.arguments))
        if not word.startswith("-") and not word.isdigit() and word != "/dev/null"
    }


def _is_path(word: str) -> bool:
    return re.search(r"/|::|\.\w{1,4}$", word) is not None


def _includes(wide: str, narrow: str) -> bool:
    """Whether one operand covers another, as `tests` covers `tests/test_cart.py::test_total`."""
    if wide == ".":
        return narrow == "." or _is_path(narrow)
    wide = wide.rstrip("/")
    return wide == narrow or narrow.startswith((f"{wide}/", f"{wide}::"))
