"""What a shell command line runs. It is read, never run, and a line that can't be understood is one plain step."""

import re
from functools import lru_cache

from msgspec import Struct

from chronicle.paths import last_name

_READ_CHARS = 4000
_HERE_DOCUMENT = re.compile(r"<<-?\s*(['\"]?)(\w+)\1([^\n]*)\n.*?(?:^\s*\2$|\Z)", re.DOTALL | re.MULTILINE)
_TOKEN = re.compile(
    r"""(?P<redirection>[\d&]?[<>]+(?:&[\d-]|[ ]*[^\s;&|()]*))
      | (?P<joint>&&|\|[|&]?|[;&\n])
      | (?P<comment>\#[^\n]*)
      | (?P<word>(?:'[^']*'|"(?:\\.|[^"\\])*"|\$\([^()]*\)|\\.|[^\s;&|()<>])+)""",
    re.VERBOSE | re.DOTALL,
)
_WRAPPERS = re.compile(
    r"(?:(?:\w+=\S*|sudo|time|env|nice|nohup|exec|timeout \d\S*|npx(?: -y| --yes)?|bunx|uvx|\S*python[\d.]* -m|py -m"
    r"|(?:uv|poetry|pipenv|pdm|hatch) run|(?:pnpm|npm|yarn|bundle) exec)(?: |$))*"
)
_LOOKERS = re.compile(
    r"(?:ls|dir|cat|head|tail|less|nl|wc|pwd|tree|find|fd|rg|[ef]?grep|ag|which|type|file|stat|echo|printf|true|sleep"
    r"|cd|pushd|popd|export|source|\.|set|sort|uniq|cut|tr|awk|jq|tee|diff|sed(?!.* -i)|get-content|get-childitem"
    r"|select-string|select-object|git (?:--no-pager )?(?:status|diff|log|show|blame|grep|ls-files|rev-parse))(?: |$)"
)
_OPENING_CD = re.compile(r"""cd +("[^"$]+"|'[^']+'|[^\s;&|$~-][^\s;&|$]*) *(?:&&|;|\n)\s*""")
_TRIMMING = re.compile(r"(?: +2>&1| *\| *(?:tail|head)(?: +(?:-[nc]? ?)?\d+)?)$")


class ShellStep(Struct, frozen=True):
    """One program's part of a command line, without variables, launchers such as `uv run`, and redirections."""

    program: str
    arguments: tuple[str, ...]
    joint: str  # What follows it, such as `&&` or `|`.

    @property
    def only_looks(self) -> bool:
        return _LOOKERS.match(" ".join((self.program, *self.arguments))) is not None


@lru_cache(maxsize=4096)
def steps(command: str) -> tuple[ShellStep, ...]:
    found: list[ShellStep] = []
    words: list[str] = []
    text = _HERE_DOCUMENT.sub(r"\3", command[:_READ_CHARS]).replace("\\\n", " ").strip()
    for token in _TOKEN.finditer(text):
        if token["word"]:
            words.append(token["word"].strip("'\""))
        elif token["joint"]:
            found += _step(words, token["joint"])
            words = []
    return (*found, *_step(words, ""))


def _step(words: list[str], joint: str) -> list[ShellStep]:
    wrappers = _WRAPPERS.match(" ".join(re.sub(r"\s", "_", word) for word in words))
    words = words[len(wrappers[0].split()) if wrappers else 0 :]
    if not words:
        return []
    program = re.sub(r"(?<=python)[\d.]+$|(?<=pip)[\d.]+$|\.exe$", "", last_name(words[0].replace("\\", "/")).lower())
    return [ShellStep(program, tuple(words[1:]), joint)]


def working_steps(command: str) -> list[ShellStep]:
    """Those that do more than look around or prepare the shell."""
    return [step for step in steps(command) if not step.only_looks]


def hides_status(command: str) -> bool:
    """Whether it can exit 0 although its work failed, as `pytest | tail` and `make || true` do."""
    hiding = {"||", "&"}
    if "pipefail" not in command:
        hiding |= {"|", "|&"}
    if not re.search(r"\bset -[a-z]*e", command):
        hiding |= {";", "\n"}
    every = steps(command)
    first = next((place for place, step in enumerate(every) if not step.only_looks), len(every))
    return any(step.joint in hiding for step in every[first:-1]) or (bool(every) and every[-1].joint == "&")


def plain_form(command: str) -> tuple[str, str]:
    """The folder of an opening `cd`, and the rest without a closing `2>&1 | tail`."""
    command, folder = command.strip(), ""
    if moved := _OPENING_CD.match(command):
        command, folder = command[moved.end() :], moved[1].strip("'\"")
    while trimming := _TRIMMING.search(command, max(0, len(command) - 40)):
        command = command[: trimming.start()]
    return folder, command
