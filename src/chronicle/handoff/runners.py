"""Whether a command runs tests, and which. It goes by position, so `ruff check tests` and `uv add pytest` don't."""

import re
from collections.abc import Sequence

from msgspec import Struct

from chronicle.activity.shell import inner_command, working_steps
from chronicle.paths import basename

_RUNNER = re.compile(
    r"py\.?test|unittest|nose2|tox|nox|behave|jest|vitest|mocha|ava|jasmine|karma|rspec|cucumber|phpunit|pest"
    r"|gotestsum|ginkgo|ctest|bats|prove|invoke-pester"
)
# These run what the project has named, in any language.
_TASK_RUNNERS = frozenset(("make", "just", "task", "mise", "turbo", "nx", "moon", "invoke"))
# Any of their operands may be a target.
_BUILD_TOOLS = re.compile(
    r"npm|pnpm|yarn|bun|composer|rake|gradlew?(?:\.bat)?|mvnw?(?:\.cmd)?|sbt|lein|ant|bazel(?:isk)?|xcodebuild|hatch"
)
# Only their first operand says what they do.
_TOOLCHAINS = re.compile(
    r"go|cargo|dotnet|deno|swift|zig|mix|dart|flutter|stack|cabal|dune|meson|rails|ng|playwright|forge|manage\.py|artisan"
)
# These run a command that is among their operands.
_WRAPPERS = frozenset(("docker", "docker-compose", "podman", "kubectl", "coverage", "xvfb-run", "cross-env", "dotenv"))
_INTERPRETERS = frozenset(("bash", "sh", "zsh", "pwsh", "python", "node", "ruby", "php"))
_TEST_NAME = re.compile(r"(?:^|[-_:.])(?:(?:run|nex)?tests?|specs?|e2e)(?![a-z])|[a-z]Tests?$")
_SCRIPT = re.compile(r".*\.(?:sh|py|[cm]?[jt]s|rb|php|ps1|test)|tests?|run[-_]?tests?")
_OTHER_TARGET = re.compile(r".*(?:lint|build|compile|setup|clean|fmt|format|prepare|seed|=|\.\w+$|^db:)", re.IGNORECASE)
_MANAGES_PACKAGES = frozenset(("add", "i", "install", "remove", "rm", "uninstall", "require", "info", "view", "why"))
_RUNS_NOTHING = re.compile(r"-list|--(?:co|collect-only|list\w*|no-run|help|version|dry-run)")
# These may run every suite, or none: only the output shows whether tests ran.
_ALL_CHECKS = frozenset(("check", "verify", "ci", "all", "install", "package", "build"))
_NAME_PART = re.compile(r"[A-Z]?[a-z\d]+|[A-Z]+")
_SAYS_NOTHING = frozenset(("run", "test", "tests", "nextest", "spec", "specs", "sh", "py", "js"))
_SETTING = re.compile(r"-[cCnpj]|-{1,2}(?:config\w*|timeout|count|parallel|tb|reporter|maxfail|workers)")


class SuiteRun(Struct, frozen=True):
    program: str
    suite: frozenset[str] = frozenset()  # The words that set its target apart, such as the `e2e` of `test:e2e`.
    selection: frozenset[str] = frozenset()  # The paths and names that narrow it.
    is_certain: bool = True  # False for a target such as `make check`.

    def includes(self, other: "SuiteRun") -> bool:
        """Whether it seems to run all the tests that the other does."""
        is_same_tool = self.program == other.program or not _TASK_RUNNERS.isdisjoint((self.program, other.program))
        is_same_suite = self.suite == other.suite or not self.suite.isdisjoint(_ALL_CHECKS)
        return is_same_tool and is_same_suite and self.selection <= other.selection

    def overlaps(self, other: "SuiteRun") -> bool:
        """Whether it selects some of the same tests in another way, and isn't just a part of the other."""
        return bool(self.selection & other.selection) and not self.selection > other.selection


def suite_runs(command: str) -> list[SuiteRun]:
    steps = working_steps(inner_command(command))
    return list(filter(None, (_suite_run(step.program, step.arguments) for step in steps)))


def _suite_run(program: str, arguments: Sequence[str]) -> SuiteRun | None:
    if any(map(_RUNS_NOTHING.fullmatch, arguments)) or (program == "go" and "-c" in arguments):
        return None
    operands = _operands(arguments)
    if _RUNNER.fullmatch(program) or (program == "node" and "--test" in arguments):
        return SuiteRun(program, selection=_name_parts(operands))
    if program in _INTERPRETERS:
        return _suite_run(basename(operands[0]), operands[1:]) if operands and "-c" not in arguments else None
    if program in _WRAPPERS or program.startswith("-"):  # A launcher's option is left where the program would be.
        inner = (
            _suite_run(basename(word), arguments[at + 1 :]) for at, word in enumerate(arguments) if word[:1] != "-"
        )
        return next(filter(None, inner), None) if {"build", "install", "logs"}.isdisjoint(operands[:2]) else None
    if _TOOLCHAINS.fullmatch(program):
        return _named_run(program, operands[:1], operands[1:])
    if program in _TASK_RUNNERS or _BUILD_TOOLS.fullmatch(program):
        return _target_run(program, operands)
    return _named_run(program, [program], operands) if _SCRIPT.fullmatch(program) else None


def _target_run(program: str, operands: Sequence[str]) -> SuiteRun | None:
    is_jvm_tool = program.startswith(("mvn", "gradle"))
    if not is_jvm_tool and not _MANAGES_PACKAGES.isdisjoint(operands[:2]):
        return None
    for at, target in enumerate(operands):
        if _RUNNER.fullmatch(target):
            return SuiteRun(target, selection=_name_parts(operands[at + 1 :]))
        if not _OTHER_TARGET.match(target) and (found := _named_run(program, [target], operands[at + 1 :])):
            return found
    targets = _ALL_CHECKS.intersection(operands) - (set() if is_jvm_tool else {"build"})
    return SuiteRun(program, targets, is_certain=False) if targets else None


def _named_run(program: str, names: Sequence[str], operands: Sequence[str]) -> SuiteRun | None:
    return SuiteRun(program, _name_parts(names), _name_parts(operands)) if any(map(_TEST_NAME.search, names)) else None


def _operands(arguments: Sequence[str]) -> list[str]:
    """The arguments but options and the values of common settings. Another option's value may narrow the run."""
    pairs = zip(("", *arguments), arguments, strict=False)
    named = (word.removeprefix("-run=") for before, word in pairs if not _SETTING.fullmatch(before))
    return [word for word in named if not word.startswith("-")]


def _name_parts(operands: Sequence[str]) -> frozenset[str]:
    return frozenset(part.lower() for word in operands for part in _NAME_PART.findall(word)) - _SAYS_NOTHING
