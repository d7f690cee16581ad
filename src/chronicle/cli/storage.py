"""Choosing which archive a command works on."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chronicle import settings
from chronicle.cli.output import note, say
from chronicle.errors import ChronicleError, UsageError
from chronicle.files import make_private_folder
from chronicle.settings import Options, Settings


def choose_base_folder(typed: str) -> None:
    if not typed.strip():
        raise UsageError("--chats-folder needs a folder, such as ~/.chronicle.")
    before, folder = settings.load(), Path(typed).expanduser().resolve()
    if folder.exists() and not folder.is_dir():
        raise ChronicleError(f"{folder} is a file. Name a folder.")
    make_private_folder(folder)
    settings.update_home_settings(chats_folder=str(folder))
    say(f"Chronicle now keeps its archive in {folder}.")
    if os.environ.get("CHRONICLE_BASE_DIR"):
        note("CHRONICLE_BASE_DIR is set, and takes precedence while it is.")
    elif before.base.resolve() != folder and (before.archive_file.exists() or before.chats_folder.exists()):
        note(f"The earlier archive and its settings stay in {before.base}. Move that folder's contents to keep them.")


@contextmanager
def demo_settings() -> Iterator[Settings]:
    from chronicle import demo
    from chronicle.sync.importing import import_conversations

    with tempfile.TemporaryDirectory(prefix="chronicle-demo-", ignore_cleanup_errors=True) as folder:
        temporary = Settings(Path(folder), Options(host="laptop"), demo=True)
        import_conversations(temporary, demo.conversations(time.time()))
        yield temporary
