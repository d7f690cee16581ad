"""Replaying a history in order of time, so that nothing is answered from its own future."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Protocol, TypeVar

from chronicle.api import ingest
from chronicle.api.context import Context, Viewer
from chronicle.model import ConversationInfo
from chronicle.settings import Settings


class Moment(Protocol):
    @property
    def time(self) -> float: ...
    @property
    def conversation(self) -> ConversationInfo: ...


M = TypeVar("M", bound=Moment)


def replay(moments: Iterable[M], conversations: Sequence[ConversationInfo]) -> Iterator[tuple[M, Context]]:
    """Yield each moment with its agent's view of an archive of only the conversations that had ended before it."""
    waiting = sorted(conversations, key=lambda each: -(each.ended or 0))
    with tempfile.TemporaryDirectory(prefix="chronicle-benchmark-") as folder:
        past = Settings(Path(folder))
        for moment in sorted(moments, key=lambda each: each.time):
            while waiting and (waiting[-1].ended or 0) < moment.time:
                ingest.import_paths(Context(past, Viewer("person")), [Path(waiting.pop().origin)])
            own = moment.conversation
            yield moment, Context(past, Viewer("agent", own.folder.path, own.external_id))
