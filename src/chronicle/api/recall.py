"""Questions about past work: what fixed an error, which commands worked, and who changed a file."""

from chronicle.api.context import NO_FILTERS, Context, Filters
from chronicle.recall.blame import Blame, blame_target
from chronicle.recall.changes import ChangeBlame
from chronicle.recall.commands import CommandList, find_commands
from chronicle.recall.fixes import Fixes, find_fixes

__all__ = ["DEFAULT_FIXES", "Blame", "ChangeBlame", "CommandList", "Fixes", "blame", "commands", "fixes"]

DEFAULT_FIXES = 3


def fixes(ctx: Context, error: str, *, filters: Filters = NO_FILTERS, limit: int = DEFAULT_FIXES) -> Fixes:
    """Find where an error occurred before and what was done about it. `error` is its message or a whole output."""
    with ctx.archive() as archive:
        return find_fixes(archive, error, filters, limit)


def commands(ctx: Context, query: str = "", *, filters: Filters = NO_FILTERS, limit: int = 10) -> CommandList:
    """List the commands that were run for a tool or task. Without a query, list those of the viewer's project."""
    with ctx.archive() as archive:
        return find_commands(archive, query, filters, limit)


def blame(ctx: Context, target: str, *, filters: Filters = NO_FILTERS, limit: int = 10) -> Blame | ChangeBlame:
    """Find the conversations behind a file (`PATH`), a line (`PATH:LINE`), a commit or a pull request."""
    with ctx.archive() as archive:
        return blame_target(archive, target, filters, limit)
