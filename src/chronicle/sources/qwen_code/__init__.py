"""Qwen Code."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from chronicle.sources.gemini_cli import chat_folders
from chronicle.sources.kit.discovery import entries, files_in, stores
from chronicle.sources.kit.source import ParseResults, Source, SourceItem, file_item, folder_from_env


def _folders() -> list[Path]:
    base = folder_from_env("QWEN_RUNTIME_DIR", folder_from_env("QWEN_HOME", Path.home() / ".qwen"))
    return [base / "projects", base / "tmp"]


def _find(folders: Sequence[Path]) -> Iterator[SourceItem]:
    for store in stores(folders, ".qwen/projects", ".qwen/tmp"):
        for chats in chat_folders(store):
            subagents = [session.path for session in entries(os.path.join(os.path.dirname(chats), "subagents"))]
            for folder in (chats, os.path.join(chats, "archive"), *subagents):
                yield from map(file_item, filter(_is_session, files_in(folder, ".jsonl", ".json")))


def _is_session(path: str) -> bool:
    """Files such as `<id>.runtime.json` lie beside the sessions. `session-*.json` is from the first versions."""
    name = os.path.basename(path)
    return name.startswith("session-") or name.partition(".")[2] == "jsonl"


def _read(unit: SourceItem) -> ParseResults:
    from chronicle.sources.qwen_code.reader import read

    return read(unit)


def _claim(path: Path) -> list[SourceItem] | None:
    from chronicle.sources.qwen_code.reader import claim

    return claim(path)


SOURCE = Source(
    name="qwen-code",
    label="Qwen Code",
    version=1,
    folders=_folders,
    find=_find,
    read=_read,
    claim=_claim,
    resume=("qwen", "--resume", "{id}"),
)
