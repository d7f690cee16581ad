"""The commits and pull requests that a conversation made, read from its tool calls.

A hash that merely appears in some output, as in `git log`, was seen and not made, so it is not among them.
"""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from chronicle.activity.errors import failure_lines
from chronicle.activity.runs import command_positions, output_of
from chronicle.activity.shell import ShellStep, entered_folder, inner_command, steps, steps_with_folders
from chronicle.model import Message, NumberedMessage, ToolCall
from chronicle.paths import absolute, canonical, is_under
from chronicle.text.encoding import strip_ansi_colors

_GIT_PROGRAM = re.compile(r"\b(?:git|gh|glab|hub)\b")
_MAKING_WORD = re.compile(r" (?:commit|cherry-pick|revert|create|new|pull-request)\b|/pulls\b|merge_request\.create")
_COMMIT_TOOL = re.compile(r"git_?commit$", re.IGNORECASE)
_PULL_REQUEST_TOOL = re.compile(r"create_?(?:pull_?request|merge_?request|pr)$", re.IGNORECASE)
_PULL_REQUEST_STEP = re.compile(
    r"(?:gh pr|glab mr) (?:create|new)\b|hub pull-request\b|gh api (?=.*/pulls(?: |$))(?=.* title=)"
    r"|git push .*\bmerge_request\.create"
)
_COMMITTING = ("commit", "cherry-pick", "revert")
# What Git prints for a new commit. Only the words in parentheses, such as `(root-commit)`, are translated.
_NEW_COMMIT = re.compile(r"^\[(\S+|detached HEAD)(?: \([^)\n]*\))? ([0-9a-f]{7,40})\] (.*)", re.MULTILINE)
_COMMIT_TOTALS = re.compile(r"^ \d+ files? changed|^ (?:create|delete) mode \d", re.MULTILINE)
_PUSHED = re.compile(r"^To \S+[:/]\S+$", re.MULTILINE)
_REFUSAL = re.compile(r"no changes added to commit|nothing added to commit|Aborting commit|\.{3}Failed$", re.MULTILINE)
_HASH = re.compile(r"\b[0-9a-f]{7,40}\b")
_LONE_HASH = re.compile(r"^[0-9a-f]{7,40}$", re.MULTILINE)
_TEMPORARY_FOLDER = re.compile(r"(?:/private)?/(?:tmp|var/folders|var/tmp)(?:/|$)|.*/AppData/Local/Temp(?:/|$)")
PULL_REQUEST_URL = re.compile(
    r"https?://(?!api\.)(?P<repository>[\w.:-]+(?:/[\w.-]+)+?)(?:/-)?"
    r"/(?:pulls?|merge_requests|pull-requests|pullrequest)/(?P<number>\d{1,9})\b"
)


class Commit(Struct, frozen=True):
    message: NumberedMessage  # The tool call.
    hash: str  # As Git printed it, so usually short. Empty if the commit was quiet and no later output named it.
    subject: str
    branch: str  # Empty if unknown.
    folder: str
    amended: tuple[str, ...] = ()  # Its hashes before `--amend`.
    finished: float | None = None  # When the call returned. The commit was made between the call and then.


class PullRequest(Struct, frozen=True):
    message: NumberedMessage  # The tool call.
    number: int
    url: str
    title: str  # Empty if it was left to the program, as with `--fill`.


class GitWork(Struct, frozen=True):
    """Both lists are in the order of making."""

    commits: list[Commit] = []
    pull_requests: list[PullRequest] = []


class _GitStep(NamedTuple):
    action: str  # Git's subcommand.
    step: ShellStep
    folder: str


def is_git_call(message: Message) -> bool:
    """Whether `git_work` needs the message. Selecting by this saves masking all the others."""
    tool = message.tool
    if tool is None or tool.outcome == "declined":
        return False
    if tool.command:
        return _GIT_PROGRAM.search(tool.command) is not None
    return bool(_COMMIT_TOOL.search(tool.name) or _PULL_REQUEST_TOOL.search(tool.name))


def may_make_git_work(message: Message) -> bool:
    """A quick test that needs no tool output, and rules out the calls that only look at a repository."""
    tool = message.tool
    return tool is not None and is_git_call(message) and (not tool.command or bool(_MAKING_WORD.search(tool.command)))


def git_work(messages: Iterable[NumberedMessage], folder: str) -> GitWork:
    """The messages must have their tool output. Commits in throwaway repositories are left out."""
    work = GitWork()
    for call, tool, output, finished in _calls([message for message in messages if is_git_call(message)]):
        work.pull_requests.extend(_pull_requests(call, tool, output))
        if tool.command:
            git_steps = list(_git_steps(tool.command, absolute(tool.folder, folder)))
            is_new_repository = any(each.action == "init" for each in git_steps)
            for commit, amends in _commits(call, tool, git_steps, output):
                if not _is_throwaway(commit.folder, folder, is_new_repository):
                    _add(work.commits, replace(commit, finished=finished), amends)
            work.commits[:] = [each if each.hash else _with_logged_hash(each, output) for each in work.commits]
        elif _COMMIT_TOOL.search(tool.name) and tool.outcome == "ok" and (found := _HASH.search(output)):
            work.commits.append(Commit(call, found[0], _tool_argument(call, "message"), "", folder, finished=finished))
    return work


def _calls(messages: Sequence[NumberedMessage]) -> Iterator[tuple[NumberedMessage, ToolCall, str, float | None]]:
    """Each call with its output, and the time of its last result."""
    groups = {group[0]: group for group in command_positions(messages)}
    for position, call in enumerate(messages):
        if call.kind == "tool_call" and (tool := call.tool):
            later = range(position, len(messages))
            results = (at for at in later if messages[at].tool == tool and messages[at].kind == "tool_result")
            group = groups.get(position) or [position, *islice(results, 1)]
            output = strip_ansi_colors(output_of(messages, group)).replace("\r\n", "\n").replace("\r", "\n")
            yield call, tool, output, messages[group[-1]].time


def _git_steps(command: str, start: str) -> Iterator[_GitStep]:
    for step, folder in steps_with_folders(command, start):
        arguments = list(step.arguments) if step.program == "git" else []
        while arguments and arguments[0].startswith("-"):
            if (option := arguments.pop(0)) in ("-C", "-c") and arguments:
                value = arguments.pop(0)
                folder = entered_folder(value, folder) if option == "-C" else folder
        if arguments and not {"--dry-run", "--help", "--no-commit"}.intersection(arguments):
            yield _GitStep(arguments[0], step, folder)


def _is_throwaway(commit_folder: str, folder: str, is_new_repository: bool) -> bool:
    if is_under(commit_folder, canonical(folder)):
        return False
    is_temporary = _TEMPORARY_FOLDER.match(commit_folder) and not is_under(commit_folder, absolute("..", folder))
    return is_new_repository or bool(is_temporary) or re.match(r"\$.*te?mp", commit_folder, re.IGNORECASE) is not None


def _commits(
    call: NumberedMessage, tool: ToolCall, git_steps: list[_GitStep], output: str
) -> Iterator[tuple[Commit, bool]]:
    """Each commit of one command line, and whether it amends another."""
    committing = {each: _subject(each.step) for each in git_steps if each.action in _COMMITTING}
    if not committing:
        return
    is_rebasing = any(each.action == "rebase" for each in git_steps)
    printed = [found for found in _NEW_COMMIT.findall(output) if not (is_rebasing and found[0] == "detached HEAD")]
    for branch, commit_hash, subject in printed:
        source = next((each for each in committing if committing[each] == subject.strip()), next(iter(committing)))
        commit = Commit(call, commit_hash, subject.strip(), "" if " " in branch else branch, source.folder)
        yield commit, "--amend" in source.step.arguments
    for source, subject in () if printed else committing.items():
        later = {each.action for each in git_steps[git_steps.index(source) + 1 :]}
        commit = _with_logged_hash(Commit(call, "", subject, "", source.folder), output)
        if source.action == "commit" and subject and (commit.hash or _went_through(tool, later, output)):
            shown = _LONE_HASH.findall(output) if later & {"rev-parse", "log"} and len(committing) == 1 else []
            yield replace(commit, hash=shown[0]) if len(shown) == 1 else commit, "--amend" in source.step.arguments


def _went_through(tool: ToolCall, later_actions: set[str], output: str) -> bool:
    """Whether a commit worked, when `-q` or a pipe hid Git's own line about it."""
    if _REFUSAL.search(output) or ("nothing to commit" in output and "status" not in later_actions):
        return False
    if _COMMIT_TOTALS.search(output) or ("push" in later_actions and _PUSHED.search(output)):
        return True
    return (tool.reported or tool.outcome) == "ok" and tool.outcome != "failed" and not failure_lines(output)


def _with_logged_hash(commit: Commit, output: str) -> Commit:
    """Take a quiet commit's hash from a log that shows its subject, in one line or in full."""
    if not commit.subject or commit.subject not in output:
        return commit
    subject = re.escape(commit.subject)
    logged = re.search(
        rf"^(?:\* )?([0-9a-f]{{7,40}}) (?:\(.*\) )?{subject}$|^commit ([0-9a-f]{{40}}).*\n(?:\w.*\n)+\n +{subject}$",
        output,
        re.MULTILINE,
    )
    return replace(commit, hash=logged[1] or logged[2]) if logged else commit


def _add(commits: list[Commit], commit: Commit, amends: bool) -> None:
    last = commits[-1] if commits else None
    if amends and last and (last.branch == commit.branch or not (last.branch and commit.branch)):
        commits[-1] = replace(commit, amended=tuple(filter(None, (*last.amended, last.hash))))
    else:
        commits.append(commit)


def _subject(step: ShellStep) -> str:
    message = _option(step, r"-[a-zA-Z]*m|--message")
    if not message or message.startswith("$("):
        message = step.here_document
    return message.strip().partition("\n")[0].strip()


def _option(step: ShellStep, names: str) -> str:
    """The value of the first option with one of these names."""
    try:
        words = iter(shlex.split(step.text))
    except ValueError:
        words = iter(step.arguments)
    for word in words:
        name, _, value = word.partition("=")
        if re.fullmatch(names, name):
            return value or next(words, "")
    return ""


def _tool_argument(call: Message, name: str) -> str:
    found = re.search(rf"^{name}: (.*)", call.text, re.MULTILINE)
    return found[1].strip() if found else ""


def _pull_requests(call: NumberedMessage, tool: ToolCall, output: str) -> Iterator[PullRequest]:
    if tool.command:
        titles = [
            _option(step, "-t|-m|--title|title")
            for step in steps(inner_command(tool.command))
            if _PULL_REQUEST_STEP.match(step.command)
        ]
    else:
        titles = [_tool_argument(call, "title")] if _PULL_REQUEST_TOOL.search(tool.name) else []
    if not titles or re.search(r"(?:pull|merge) request .*already exists", output, re.IGNORECASE):
        return
    urls = list(PULL_REQUEST_URL.finditer(output))
    # A reply may quote the description, which may link to other pull requests.
    own = [url for url in urls if re.search(r'(?:^|\n|url\\?": ?\\?") *$', output[: url.start()][-20:])]
    for title, url in zip(titles, own or ([] if tool.had_no_effect else urls), strict=False):
        yield PullRequest(call, int(url["number"]), url[0], title)
