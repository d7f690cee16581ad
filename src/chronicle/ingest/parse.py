"""The pipeline's input, and its first step: parsing, where a failure costs only the rest of one file."""

import sqlite3
from collections.abc import Iterable, Iterator

from msgspec import Struct

from chronicle.archive.stored import Origin
from chronicle.archive.upgrade import current_version
from chronicle.ingest.discover import describe_failure
from chronicle.model import Conversation, Problem
from chronicle.sources import registry
from chronicle.sources.kit.source import ParseResults, SourceItem
from chronicle.text.encoding import replace_surrogates

_MAX_PROBLEMS = 20


class SourceInput(Struct, frozen=True):
    """An item of an app's history that is still to be parsed. It is small enough to send to a worker process."""

    source: str
    item: SourceItem
    sync_etag: str = ""  # If given, it is recorded with the write, so that later syncs skip the item.

    @property
    def origin(self) -> Origin:
        path, etag = replace_surrogates(self.item.path), replace_surrogates(self.item.etag)
        return Origin(path, etag, current_version(self.source))

    def parse(self) -> ParseResults:
        yield from registry.source(self.source).parse(self.item)


class ParsedInput(Struct, frozen=True):
    """A conversation that is already in memory."""

    conversation: Conversation
    origin: Origin

    def parse(self) -> ParseResults:
        return [self.conversation]


Input = SourceInput | ParsedInput


class TemporaryProblem(Problem, frozen=True):
    """A problem that may go away without a change to the file, such as a lock or a missing permission."""


def catch_errors(results: ParseResults, path: str) -> Iterator[Conversation | Problem]:
    """Yield a parser's results. If it raises an exception, yield that as a last problem."""
    try:
        yield from results
    except FileNotFoundError:
        return  # The app moved or deleted the file after we listed it.
    except Exception as error:
        is_temporary = isinstance(error.__cause__ or error, OSError | sqlite3.OperationalError)
        yield (TemporaryProblem if is_temporary else Problem)(path, describe_failure(error))


def cap_problems(problems: Iterable[Problem]) -> list[Problem]:
    """Return the first few problems as printable text, and one more that counts the rest."""
    printable = [Problem(replace_surrogates(problem.path), replace_surrogates(problem.reason)) for problem in problems]
    if len(printable) <= _MAX_PROBLEMS:
        return printable
    rest = Problem(printable[-1].path, f"and {len(printable) - _MAX_PROBLEMS} more problems")
    return [*printable[:_MAX_PROBLEMS], rest]
