"""Embedding the blocks that have no vectors yet. Each is saved at once, so the work can stop at any time."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence

from chronicle.archive import vectors
from chronicle.archive.database import connect
from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import Archive, open_archive
from chronicle.errors import ChronicleError
from chronicle.files import LockBusyError, file_lock
from chronicle.search.embeddings.config import embeddings_enabled
from chronicle.search.embeddings.models import Vector, in_parallel
from chronicle.search.embeddings.space import VectorSpace
from chronicle.settings import Settings

_HEAD_START_SECONDS = 0.3

_log = logging.getLogger(__name__)
_workers_lock = threading.Lock()
_workers: dict[str, threading.Thread] = {}


class _ExitingError(Exception):
    """Ends the background work between two texts."""


def embed_missing(settings: Settings, progress: Callable[[int, int], None] | None = None) -> int:
    """Embed on every core, and return the number of new vectors."""
    space, created = VectorSpace(settings), 0
    for done, total, count in _embed(settings, space, lambda texts: in_parallel(space.embed_text, texts)):
        created += count
        if progress:
            progress(done, total)
    return created


def embed_in_background(archive: Archive, space: VectorSpace) -> None:
    """Embed new history on a background thread, and wait just long enough for a few new messages."""
    with _workers_lock:
        worker = _workers.get(space.name)
        if (worker and worker.is_alive()) or not vectors.any_missing(archive, space.name):
            return
        # Not a daemon: one that is inside ONNX Runtime when Python exits aborts the process.
        worker = threading.Thread(target=_run_worker, args=(archive.settings, space), name="embed", daemon=False)
        _workers[space.name] = worker
        worker.start()
    worker.join(_HEAD_START_SECONDS)


def _run_worker(settings: Settings, space: VectorSpace) -> None:
    def unless_exiting(text: str) -> Vector:
        if not threading.main_thread().is_alive():
            raise _ExitingError
        return space.embed_text(text)

    try:
        with file_lock(settings.lock_file("embed"), 0):  # Several servers may be running, and one is enough.
            for _ in _embed(settings, space, lambda texts: [unless_exiting(text) for text in texts]):
                if (
                    not embeddings_enabled(settings)
                    or settings.reloaded().options.embeddings != settings.options.embeddings
                ):
                    return
    except (_ExitingError, LockBusyError):
        pass
    except ChronicleError as error:
        _log.warning("New history could not be embedded: %s", error)


def _embed(
    settings: Settings, space: VectorSpace, encode: Callable[[Sequence[str]], list[Vector]]
) -> Iterator[tuple[int, int, int]]:
    """After each block, yield the number of blocks done, their total, and the number of new vectors."""
    with connect(settings) as db:
        blocks = vectors.missing(db, space.name)
        for done, block in enumerate(blocks, 1):
            if vectors.exists(db, block, space.name):
                continue  # Another process has embedded it meanwhile.
            # Close the snapshot before the model runs: an open one stops a prune from erasing deleted text.
            with open_archive(settings, Viewer("person")) as archive:
                chunks = list(space.chunks(archive, block))
            vectors.save(db, block, space.name, space.pack(chunks, encode([chunk.text for chunk in chunks])))
            yield done, len(blocks), len(chunks)
