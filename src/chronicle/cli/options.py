"""What the reading commands share: their options, and an archive that is up to date."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import click

from chronicle import settings
from chronicle.api.context import Context, Freshness, blocking_sync
from chronicle.archive.filters import parse_filters
from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import Archive
from chronicle.cli.output import print_note, print_problems, print_result, progress_bar
from chronicle.errors import ChronicleError, UsageError
from chronicle.files import make_private_folder
from chronicle.settings import Options, Settings
from chronicle.text.encoding import decode, replace_surrogates

Command = Callable[..., None]


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
no_sync_option = click.option("--no-sync", is_flag=True, help="Don't look for new history first.")
raw_option = click.option("--raw", is_flag=True, help="Show secrets unmasked.")

FILTER_OPTIONS = {
    "project": click.option("--project", default="", help="A path, a remote or part of a name."),
    "source": click.option("--source", multiple=True, help="An app, such as claude-code. Repeatable."),
    "branch": click.option("--branch", default="", help="A Git branch."),
    "file": click.option("--file", default="", metavar="PATH", help="Conversations that read or changed this file."),
    "since": click.option("--since", default="", metavar="DATE", help="Such as 2026-03-20, 7d or yesterday."),
    "until": click.option("--until", default="", metavar="DATE", help="The last day to include."),
    "role": click.option("--role", default="", help="user, assistant or tool."),
    "tag": click.option("--tag", multiple=True, help="A tag. Repeatable: all must be present."),
    "type": click.option("--type", default="", help="The type that a conversation was given."),
    "topic": click.option("--topic", default="", help="A topic that the conversation names."),
    "host": click.option("--host", multiple=True, help="A machine. Repeatable."),
}


def filter_options(*, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Adds the filters to a command, which gets them as one argument, `filters`."""
    names = [name for name in FILTER_OPTIONS if name not in without]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(*args: Any, **options: Any) -> None:
            filters = parse_filters(**{name: options.pop(name) for name in names})
            command(*args, filters=filters, **options)

        decorated: Command = run
        for name in reversed(names):
            decorated = FILTER_OPTIONS[name](decorated)
        return decorated

    return decorate


def limit_option(default: int) -> Callable[[Command], Command]:
    return click.option("-n", "--limit", type=click.IntRange(1), default=default, show_default=True, help="How many.")


def person(raw: bool = False) -> Viewer:
    # An agent that runs this in its shell is named there by its app.
    session = os.environ.get("CLAUDE_CODE_SESSION_ID") or os.environ.get("CODEX_THREAD_ID", "")
    return Viewer("person", os.getcwd(), session, raw)


def with_context(command: Command) -> Command:
    """Pass the command an `api` context as its first argument. The context takes over `--no-sync` and `--raw`."""

    @wraps(command)
    @click.pass_obj
    def run(settings: Settings, /, no_sync: bool = False, raw: bool = False, **options: Any) -> None:
        command(cli_context(settings, no_sync, raw), **options)

    return run


def cli_context(settings: Settings, no_sync: bool = False, raw: bool = False) -> Context:
    def sync_policy(ctx: Context, freshness: Freshness) -> None:
        print_problems(ctx.settings.problems)
        if not no_sync:
            blocking_sync(ctx, freshness)

    return Context(settings, person(raw), sync_policy, progress_bar, print_note)


def sync_first(settings: Settings, no_sync: bool, complete: bool = False) -> None:
    cli_context(settings, no_sync).sync("complete" if complete else "recent")


def reading(settings: Settings, no_sync: bool, raw: bool = False) -> AbstractContextManager[Archive]:
    return cli_context(settings, no_sync, raw).archive()


def typed_text(words: tuple[str, ...]) -> str:
    """The words as one text, or what is piped in if they are just `-`."""
    if words == ("-",) and not sys.stdin.isatty():
        return decode(sys.stdin.buffer.read())
    return replace_surrogates(" ".join(words))


def choose_base_folder(typed: str) -> None:
    if not typed.strip():
        raise UsageError("--chats-folder needs a folder, such as ~/.chronicle.")
    before, folder = settings.load(), Path(typed).expanduser().resolve()
    if folder.exists() and not folder.is_dir():
        raise ChronicleError(f"{folder} is a file. Name a folder.")
    make_private_folder(folder)
    settings.update_home_settings(chats_folder=str(folder))
    print_result(f"Chronicle now keeps its archive in {folder}.")
    if os.environ.get("CHRONICLE_BASE_DIR"):
        print_note("CHRONICLE_BASE_DIR is set, and takes precedence while it is.")
    elif before.base.resolve() != folder and (before.archive_file.exists() or before.chats_folder.exists()):
        print_note(
            f"The earlier archive and its settings stay in {before.base}. Move that folder's contents to keep them."
        )


@contextmanager
def demo_settings() -> Iterator[Settings]:
    from chronicle import demo
    from chronicle.ingest.imports import import_conversations

    with tempfile.TemporaryDirectory(prefix="chronicle-demo-", ignore_cleanup_errors=True) as folder:
        temporary = Settings(Path(folder), Options(host="laptop"), demo=True)
        import_conversations(temporary, demo.conversations(time.time()))
        yield temporary
