"""Finding where an error, or one like it, occurred."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product

from msgspec import Struct

from chronicle.activity import shell
from chronicle.activity.diagnostics import ErrorSite, error_site, is_diagnostic, output_lines
from chronicle.activity.errors import is_failure_line
from chronicle.activity.resemblance import ErrorShape
from chronicle.activity.signatures import Signature, basenames_in, error_message
from chronicle.archive import bm25
from chronicle.archive.passages import PassageKind, is_chronicle_call
from chronicle.archive.scope import SearchScope
from chronicle.model import ConversationInfo, Message, NumberedMessage
from chronicle.recall.context import here_and_everywhere, is_prompt
from chronicle.text.words import stem, words

# For each lookup, in the viewer's project and again in all projects.
_MAX_PASSAGE_BLOCKS = {PassageKind.ERROR: 60, PassageKind.DIALOGUE: 20}
_MAX_OUTPUT_BLOCKS = 60
_MAX_OUTPUT_BLOCKS_AT_ALL = 1000  # Before an error in common words is said never to have occurred.
_MAX_WORDS = 40
_MAX_COMPARED_LINES = 50  # Of one output, with each error.
_LOG_FILE = re.compile(r"\.log$|\.output$|\blogs?/")
_POLLING_TOOL = re.compile(r"(?:task|bash)_?output", re.IGNORECASE)


class ErrorMatch(Struct, frozen=True):
    conversation: ConversationInfo
    message: NumberedMessage  # A tool result, or a prompt.
    sites: list[ErrorSite]  # One for each of the given errors that it has.
    is_near: bool  # The errors are of the same kind, but about other names.
    closeness: float  # By the names, files and line numbers that it shares with the given text.


def word_matches(scope: SearchScope, wanted: Sequence[Signature], error_text: str) -> tuple[list[ErrorMatch], bool]:
    """The best match of the errors' words in each conversation, newest first, and whether those are all."""
    found: list[ErrorMatch] = []
    for limit in (_MAX_OUTPUT_BLOCKS, _MAX_OUTPUT_BLOCKS_AT_ALL):
        found = list(_word_matches(scope, wanted, error_text, limit))
        if all(len(bm25.tool_output_blocks(scope, _words_in_full(each), limit)) < limit for each in wanted):
            return found, True
        if not all(match.is_near for match in found):
            break
    return found, False


def _word_matches(scope: SearchScope, wanted: Sequence[Signature], error_text: str, limit: int) -> Iterator[ErrorMatch]:
    files, given = basenames_in(error_text), set(output_lines(error_text))

    def closeness(site: ErrorSite) -> int:
        return 2 * (site.line in given) + bool(files & basenames_in(f"./{site.file}"))

    def closest(signature: Signature, sites: list[ErrorSite]) -> ErrorSite:
        return max(sites, key=lambda site: (signature.has_subject_of(site.line), closeness(site)))

    lookups = [each for signature in wanted for each in _lookups(signature)]

    def may_match(message: Message) -> bool:
        lowered = message.text.lower()
        return any(signature.may_be_in(lowered) for signature in wanted)

    for conversation, messages in _candidates(scope, lookups, may_match, limit):
        matches = []
        for message in messages:
            found = {each: closest(each, sites) for each in wanted if (sites := sites_in(message, each))}
            same = [site for signature, site in found.items() if signature.has_subject_of(site.line)]
            if sites := same or list(found.values()):
                matches.append(ErrorMatch(conversation, message, sites, not same, sum(map(closeness, sites))))
        yield from _best(matches)


def near_matches(scope: SearchScope, wanted: Sequence[Signature]) -> Iterator[ErrorMatch]:
    """As `word_matches`, for the same kind of error about other names."""
    shapes = [ErrorShape(signature.line) for signature in wanted]

    def may_match(message: Message) -> bool:
        lowered = message.text.lower()
        return any(shape.may_be_in(lowered) for shape in shapes)

    for conversation, messages in _candidates(scope, [each for shape in shapes for each in shape.lookups], may_match):
        matches = []
        for message in messages:
            lines = output_lines(message.text)
            alike = {at: likeness for shape in shapes for likeness, at in _most_alike(shape, message, lines)}
            if alike:
                sites = [error_site(lines, at, message.text) for at in alike]
                matches.append(ErrorMatch(conversation, message, sites, True, round(sum(alike.values()), 1)))
        yield from _best(matches)


def sites_in(message: Message, signature: Signature) -> list[ErrorSite]:
    """Each place where the message reports the error."""
    if not signature.may_be_in(message.text.lower()):
        return []
    lines = output_lines(message.text)
    return [
        error_site(lines, at, message.text)
        for at in signature.lines_in(lines, _has_failed(message))[:_MAX_COMPARED_LINES]
    ]


def can_report_errors(message: Message) -> bool:
    """True of prompts, logs and a tool's own output. Any other file that was merely read may quote any error."""
    tool = message.tool
    if message.kind != "tool_result" or tool is None:
        return is_prompt(message)
    if tool.outcome == "declined" or is_chronicle_call(message):
        return False
    if not tool.command:
        return tool.outcome == "failed" or _POLLING_TOOL.search(tool.name) is not None
    steps = shell.steps(tool.command)
    shows_log = any(_LOG_FILE.search(word) for step in steps for word in step.arguments)
    # A command that only prints can fail too, and then says little else.
    is_complaint = tool.outcome == "failed" and (message.text.count("\n") < 10 or "usage: " in message.text[:300])
    return shows_log or is_complaint or any(not step.is_passive and "diff" not in step.arguments for step in steps)


def _lookups(signature: Signature) -> list[list[str]]:
    """An error in common words is lost among the newest blocks that have them, unless more of its line is added."""
    return [signature.index_words, _words_in_full(signature), words(signature.line)[:_MAX_WORDS]]


def _words_in_full(signature: Signature) -> list[str]:
    """With the names of the files that the message is about, but not that of its location."""
    return words(" ".join((*signature.words, *basenames_in(error_message(signature.line)))))[:_MAX_WORDS]


def _has_failed(message: Message) -> bool:
    return message.tool is None or message.tool.outcome == "failed"


def _most_alike(shape: ErrorShape, message: Message, lines: list[str]) -> list[tuple[float, int]]:
    failed = message.tool is not None and _has_failed(message)
    candidates = [
        at
        for at, line in enumerate(lines)
        if shape.may_be_in(line.lower()) and (failed or is_diagnostic(line) or is_failure_line(line))
    ]
    scored = [(shape.likeness(lines[at]), at) for at in candidates[:_MAX_COMPARED_LINES]]
    return sorted((each for each in scored if each[0]), key=lambda each: -each[0])[:1]


def _candidates(
    scope: SearchScope,
    lookups: Iterable[list[str]],
    may_match: Callable[[Message], bool],
    max_blocks: int = _MAX_OUTPUT_BLOCKS,
) -> Iterator[tuple[ConversationInfo, list[NumberedMessage]]]:
    blocks: dict[int, set[int]] = defaultdict(set)
    for lookup, within in product(dict.fromkeys(map(tuple, lookups)), here_and_everywhere(scope)):
        found = bm25.tool_output_blocks(within, lookup, max_blocks)
        for kind, limit in _MAX_PASSAGE_BLOCKS.items():
            found += bm25.matching_blocks(within, bm25.match_all(map(stem, lookup)), [kind], limit)
        for row, block in found:
            blocks[row].add(block)

    def is_wanted(message: Message) -> bool:
        is_readable = message.kind == "text" or (
            message.kind == "tool_result" and not (message.tool and message.tool.reads and not message.tool.command)
        )
        return is_readable and may_match(message) and can_report_errors(message) and scope.filters.includes(message)

    archive = scope.archive
    for row, conversation in archive.by_row(blocks).items():
        positions = scope.positions(conversation)
        read = (archive.block_messages(block, positions, tool_output=True, wanted=is_wanted) for block in blocks[row])
        yield conversation, [message for messages in read for message in messages]


def _best(matches: list[ErrorMatch]) -> list[ErrorMatch]:
    """Prefer a command's own output to a prompt or a log, because only a command can be traced to its retry."""

    def rank(match: ErrorMatch) -> tuple[object, ...]:
        tool = match.message.tool
        is_run = tool is not None and not shell.only_prints(tool.command)
        return not match.is_near, len(match.sites), is_run, match.closeness, -match.message.position

    return [max(matches, key=rank)] if matches else []
