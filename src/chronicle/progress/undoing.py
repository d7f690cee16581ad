"""Work that was taken back: edits that the user had undone, and commits that were dropped."""

import re
from collections.abc import Iterator, Sequence

from chronicle.activity.edits import edits
from chronicle.activity.git import Commit
from chronicle.activity.shell import working_steps
from chronicle.model import NumberedMessage
from chronicle.paths import basename
from chronicle.progress.cues import OPENER
from chronicle.progress.work import Exchange
from chronicle.text.statements import Statement

MAX_TYPED_CHARS = 700  # A longer prompt is mostly pasted, so only its first sentence is read.

# The verb needs an object or nothing after it, unlike the noun in "Undo should keep the selection".
UNDO = (
    r"(?:can you |let'?s |just )?"
    r"(?:(?:revert|undo)(?=\W*$|[,;]| [-_]| \S+[./]\w"
    r"| (?:the|that|this|it|th[eo]se|all|every\w+|your|my|to|back|changes?)\b)"
    r"|roll (?:it |that )?back|remove (?:this|that|it) again|(?:drop|discard) (?:that|this|the last) commit"
    r"|throw (?:it|that) away)"
)

_ASKS_TO_UNDO = re.compile(rf"(?:^\W*|, |; | - ){OPENER}(?:no )?{UNDO}\b")
# What follows the verb when all of the last piece of work is meant.
_ALL_OF_IT = re.compile(r"(?: (?:all|of|that|this|it|everything|those|these|your|changes?|please))*(?:\W*$|[,;]| -)")
_DISCARD = re.compile(r"rm |git (?:rm|checkout|restore(?! --staged)) ")
_DISCARD_ALL = re.compile(r"git (?:reset --hard|revert |stash$|(?:checkout|restore)(?: --)? \.$)")
_RESET = re.compile(r"git reset (?:--\w+ )*HEAD(?:~(\d*)|\^)$")


def typed_statements(exchange: Exchange) -> list[Statement]:
    """What the user said in the prompt, as opposed to pasted into it."""
    prompt = exchange.prompt
    return exchange.work.statements(prompt)[: 1 if len(prompt.text) > MAX_TYPED_CHARS else None] if prompt else []


def asks_to_undo(exchange: Exchange) -> bool:
    """Where it names what to undo, it may be describing a feature, so the calls must take something back."""
    return asks_to_undo_all(exchange) or (any(_undo_requests(exchange)) and _takes_back(exchange))


def is_order(statement: Statement, cue: re.Pattern[str]) -> re.Match[str] | None:
    """The cue's match, unless it is part of a list, a condition or a question other than "can you"."""
    found = cue.search(statement.wording)
    if found is None or statement.marker or statement.wording.startswith(("if ", "when ")):
        return None
    is_musing = statement.is_question or statement.wording.startswith(("can ", "could "))
    return found if not is_musing or "can you" in found[0] else None


def asks_to_undo_all(exchange: Exchange) -> bool:
    """Whether it says "revert that", as opposed to "revert the new colour"."""
    return any(_ALL_OF_IT.match(each.string, each.end()) for each in _undo_requests(exchange))


def undoes(exchange: Exchange, earlier: Exchange) -> bool:
    """Whether the user asked for it, and the calls took back the change to every file."""
    if not asks_to_undo(exchange):
        return False
    restored = set(map(basename, exchange.edited_files)) if asks_to_undo_all(exchange) else set()
    for _, command in _commands(exchange.steps):
        if _DISCARD_ALL.match(command):
            return True
        restored.update(map(basename, command.split()) if _DISCARD.match(command) else ())
    return restored.issuperset(map(basename, earlier.edited_files))


def kept_commits(commits: Sequence[Commit], messages: Sequence[NumberedMessage]) -> list[Commit]:
    """The commits, except those that a later `git reset HEAD~N` among the messages dropped."""
    kept = list(commits)
    for call, command in _commands([each for each in messages if each.tool and " reset " in each.tool.command]):
        if reset := _RESET.match(command):
            earlier = [each for each in kept if each.message.position < call.position]
            kept = earlier[: max(0, len(earlier) - int(reset[1] or 1))] + kept[len(earlier) :]
    return kept


def _undo_requests(exchange: Exchange) -> Iterator[re.Match[str]]:
    return filter(None, (is_order(each, _ASKS_TO_UNDO) for each in typed_statements(exchange)))


def _takes_back(exchange: Exchange) -> bool:
    """Whether it ran a command that discards changes, or put back or removed what an earlier edit changed."""
    commands = (command for _, command in _commands(exchange.steps))
    if any(_DISCARD.match(each) or _DISCARD_ALL.match(each) or _RESET.match(each) for each in commands):
        return True
    start = exchange.prompt.position if exchange.prompt else 0
    earlier = list(edits((each for each in exchange.work.messages if each.position < start), ""))
    return any(
        edit.path == other.path and ({*edit.removed} & {*other.added} or {*edit.added} & {*other.removed})
        for edit in edits(exchange.steps, "")
        for other in earlier
    )


def _commands(messages: Sequence[NumberedMessage]) -> Iterator[tuple[NumberedMessage, str]]:
    for call in messages:
        if call.tool and call.tool.command and not call.tool.had_no_effect:
            yield from ((call, each.command) for each in working_steps(call.tool.command))
