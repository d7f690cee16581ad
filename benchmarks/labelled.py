"""Load a labelled retrieval set, and build a temporary archive from each of its haystacks.

A set is JSON, plain or gzipped:
    {"name", "haystacks": [{"conversations": [{"id", "messages": [{"id", "role", "text", "time"}]}],
                            "questions": [{"text", "conversations": [id], "messages": [id]}]}]}
"""

import gzip
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from chronicle.api.context import Context, Viewer
from chronicle.ingest.imports import import_conversations
from chronicle.model import Conversation, Message
from chronicle.settings import Options, Settings


def load_set(path: Path) -> Any:
    data = path.read_bytes()
    return json.loads(gzip.decompress(data) if path.suffix == ".gz" else data)


def to_conversations(haystack: Any) -> list[Conversation]:
    return [
        Conversation(
            source="generic", external_id=conversation["id"], messages=list(map(_message, conversation["messages"]))
        )
        for conversation in haystack["conversations"]
    ]


def _message(message: Any) -> Message:
    time = datetime.fromisoformat(message["time"]).timestamp() if message.get("time") else None
    return Message(message["role"], message["text"], time)


@contextmanager
def temporary_archive(conversations: list[Conversation]) -> Iterator[Context]:
    """Archive only these conversations, and yield the context in which an agent would read them. It never syncs."""
    with tempfile.TemporaryDirectory(prefix="chronicle-benchmark-", ignore_cleanup_errors=True) as folder:
        settings = Settings(Path(folder), Options(host="benchmark"), demo=True)
        import_conversations(settings, conversations)
        yield Context(settings, Viewer("agent"))
