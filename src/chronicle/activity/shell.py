"""A rough parser of shell command lines. It never fails: a line that it can't make sense of is one plain step."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from chronicle.paths import absolute, basename

FOLDER_PROGRAMS = ("cd", "pushd", "popd")

_MAX_PARSED_CHARS = 4000  # Not counting here-documents.
_MAX_CHARS = 50_000
_HERE_DOCUMENT = re.compile(
    r"<<-? *(['\"]?)(\w{1,80})\1([^\n]{0,500})\n((?:[^\n]*\n)*?)(?:[ \t]*\2$|[^\n]*\Z)", re.MULTILINE
)
_HERE_DOCUMENT_NUMBER = re.compile(r"<<(\d{1,4})")
_TOKEN = re.compile(
    r"""(?P<redirection>[\d&]?[<>]+(?:&[\d-]|[ ]*[^\s;&|()]*))
      | (?P<operator>&&|\|[|&]?|[;&\n])
      | (?P<comment>\#[^\n]*)
      | (?P<word>(?:'[^']*'|"(?:\\.|[^"\\])*"|\$\([^()]*\)|\\.|[^\s;&|()<>])+)""",
    re.VERBOSE | re.DOTALL,
)
_LAUNCHERS = re.compile(
    r"(?:(?:\w+=\S*|sudo|time|env|nice|nohup|exec|timeout \d\S*|npx(?: -y| --yes)?|bunx|uvx|\S*python[\d.]* -m|py -m"
    r"|do|then|else|elif|if|while|until|[{!]|xargs(?: -\S+)*"
    r"|(?:uv|poetry|pipenv|pdm|hatch) run|(?:pnpm|npm|yarn|bundle) exec)(?: |$))*"
)
_PASSIVE_STEP = re.compile(
    r"(?:ls|dir|cat|head|tail|less|nl|wc|pwd|tree|find|fd|rg|[ef]?grep|ag|which|type|file|stat|echo|printf|true|sleep"
    r"|for|done|fi|read|test|\[\[?|\}"
    r"|cd|pushd|popd|export|source|\.|set|sort|uniq|cut|tr|awk|jq|tee|diff|sed(?!.* -i)|get-content|get-childitem"
    r"|select-string|select-object|git (?:--no-pager )?(?:status|diff|log|show|blame|grep|ls-files|rev-parse))(?: |$)"
)
# These print something that exists, as the passive steps do, but are worth remembering as commands.
_PRINTING_STEP = re.compile(
    r"(?:gh (?:\w+ (?:view|list|diff)|api(?!.* (?:-X|--method|-[fF] )))|(?:docker|kubectl)(?: compose)? logs|journalctl"
    r"|git (?:(?:-C \S+|--no-pager) )*(?:status|diff|log|show|show-ref|ls-tree|ls-files|cat-file|for-each-ref|reflog"
    r"|rev-parse|rev-list|(?:stash|worktree) list|branch(?: (?:-[arv]+|--list.*|--show-current))*$)"
    r"|xxd|base64|pgrep|ps)(?: |$)"
)
_TEST_RUNNER = re.compile(
    r"(?<![a-z])(?:(?:py|vi|unit|c|nex|run)?tests?|r?spec|jest|mocha|tox|nox|phpunit|gotestsum)(?![a-z])"
)
_SPACE = re.compile(r"\s")
_PROGRAM_SUFFIX = re.compile(r"(?<=python)[\d.]+$|(?<=pip)[\d.]+$|\.exe$")
_LEADING_CD = re.compile(r"""cd +("[^"$]+"|'[^']+'|[^\s;&|$~-][^\s;&|$]*) *(?:&&|;|\n)\s*""")
_OUTPUT_TRIMMING = re.compile(r"(?: +2>&1| *\| *(?:tail|head)(?: +(?:-[nc]? ?)?\d+)?)$")
_SIDE_EFFECT = re.compile(r"(?<![\d&])>>? *(?!/dev/null|&)\S|^export ")


class ShellStep(NamedTuple):
    """One program's part of a command line, without variables, launchers such as `uv run`, and redirections."""

    program: str
    arguments: tuple[str, ...]
    operator: str  # The one that follows this step, such as `&&` or `|`.
    text: str  # As it was typed, with variables, launchers and redirections. A number stands for a here-document.
    here_document: str

    @property
    def command(self) -> str:
        """The program and its arguments, unquoted, for a pattern to match."""
        return " ".join((self.program, *self.arguments))

    @property
    def is_passive(self) -> bool:
        """Whether the program only inspects something or prepares the shell, as `cat`, `git diff` and `cd` do."""
        return _PASSIVE_STEP.match(self.command) is not None

    @property
    def only_prints(self) -> bool:
        """Whether its output is the content of a file, a diff or a log, rather than a report on its own work."""
        return self.is_passive or _PRINTING_STEP.match(self.command) is not None

    @property
    def runs_tests(self) -> bool:
        words = (self.program, *self.arguments[:3])
        return self.program not in ("git", "gh") and any(
            _TEST_RUNNER.search(word) for word in words if " " not in word and "://" not in word
        )


class SplitCommand(NamedTuple):
    folder: str  # The target of a leading `cd`, or "".
    command: str  # The rest, without a trailing `2>&1`, `| head` or `| tail`.


@lru_cache(maxsize=4096)
def steps(command: str) -> tuple[ShellStep, ...]:
    documents: list[str] = []

    def set_aside(document: re.Match[str]) -> str:
        documents.append(document[4])
        return f"<<{len(documents) - 1} {document[3]}"

    text = _HERE_DOCUMENT.sub(set_aside, command[:_MAX_CHARS])[:_MAX_PARSED_CHARS].replace("\\\n", " ").strip()
    found: list[ShellStep | None] = []
    words: list[str] = []
    start = end = 0
    for token in _TOKEN.finditer(text):
        if token["operator"]:
            found.append(_step(words, token["operator"], text[start:end], documents))
            words = []
        elif token["word"] or token["redirection"]:
            start, end = start if words else token.start(), token.end()
            words += [token["word"].strip("'\"")] if token["word"] else []
    return tuple(filter(None, (*found, _step(words, "", text[start:end], documents))))


def steps_with_folders(command: str, folder: str) -> Iterator[tuple[ShellStep, str]]:
    """Each step but `cd`, with the folder that it runs in."""
    visited = [folder]
    for step in steps(inner_command(command)):
        if step.program in FOLDER_PROGRAMS:
            visited.append(folder_after(step, visited))
        else:
            yield step, visited[-1]


def folder_after(step: ShellStep, visited: Sequence[str]) -> str:
    """Where one of the `FOLDER_PROGRAMS` leads. `visited` ends with the present folder."""
    if step.program == "popd" or step.arguments == ("-",):
        return visited[-2:][0]
    return entered_folder(step.arguments[-1], visited[-1]) if step.arguments else visited[-1]


def entered_folder(target: str, folder: str) -> str:
    """The folder after `cd target`. One that only the shell could work out stays as it was typed."""
    if "--show-toplevel" in target:
        return folder
    return target if target.startswith(("$", "~")) else absolute(target, folder)


def working_steps(command: str) -> list[ShellStep]:
    return [step for step in steps(command) if not step.is_passive]


def only_prints(command: str) -> bool:
    return all(step.only_prints for step in steps(command))


def inner_command(command: str) -> str:
    """Return the command line that a lone `bash -c '…'` or `ssh host '…'` runs, or else the command itself."""
    match [(step.program, *step.arguments) for step in working_steps(command) if not step.operator]:
        case [(*_, "bash" | "sh" | "zsh", "-c" | "-lc", inner)] | [("ssh", _, *_, inner)] if " " in inner:
            return inner if len(working_steps(command)) == 1 else command
    return command


def is_read_only(command: str) -> bool:
    """Whether the command changes nothing. `echo … >> .env` and `export …` do, although their programs are passive."""
    return not working_steps(command) and not _SIDE_EFFECT.search(command)


def hides_exit_status(command: str) -> bool:
    """Whether the command can exit with 0 although its work failed, as `pytest | tail` and `make || true` can."""
    hiding = {"||", "&"}
    if "pipefail" not in command:
        hiding |= {"|", "|&"}
    if not re.search(r"\bset -[a-z]*e", command):
        hiding |= {";", "\n"}
    if not (all_steps := steps(command)):
        return False
    first_working = next((index for index, step in enumerate(all_steps) if not step.is_passive), len(all_steps))
    return any(step.operator in hiding for step in all_steps[first_working:-1]) or all_steps[-1].operator == "&"


def split_command(command: str) -> SplitCommand:
    """Separate a command from the parts that agents vary between runs of it."""
    command, folder = command.strip(), ""
    if cd := _LEADING_CD.match(command):
        command, folder = command[cd.end() :], cd[1].strip("'\"")
    while trimming := _OUTPUT_TRIMMING.search(command, max(0, len(command) - 40)):
        command = command[: trimming.start()]
    return SplitCommand(folder, command)


def _step(words: list[str], operator: str, text: str, documents: list[str]) -> ShellStep | None:
    launchers = _LAUNCHERS.match(" ".join([_SPACE.sub("_", word) for word in words]))
    words = words[len(launchers[0].split()) if launchers else 0 :]
    if not words:
        return None
    program = _PROGRAM_SUFFIX.sub("", basename(words[0].replace("\\", "/")).lower())
    number = _HERE_DOCUMENT_NUMBER.search(text) if documents else None
    document = documents[int(number[1])] if number and int(number[1]) < len(documents) else ""
    return ShellStep(program, tuple(words[1:]), operator, text, document)
