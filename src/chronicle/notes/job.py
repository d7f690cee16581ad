"""Distilling a project's pending batches, a few at a time. One job runs at once."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from chronicle.archive.database import connect
from chronicle.errors import ChronicleError, describe_error
from chronicle.files import LockBusyError, file_lock, touch_private, write_atomically
from chronicle.ingest.pipeline import SYNC, Pipeline
from chronicle.ingest.report import Progress
from chronicle.notes import config, distill
from chronicle.notes.backends import Codex, Endpoint
from chronicle.notes.distill import NoteBatch
from chronicle.notes.store import note_file
from chronicle.settings import Settings
from chronicle.sources.kit.source import file_item
from chronicle.text.masking import mask


class Failure(Struct, frozen=True):
    conversation: str
    messages: str
    reason: str


class JobStatus(Struct):
    state: Literal["idle", "running", "finished", "cancelled", "interrupted"] = "idle"
    total: int = 0
    done: int = 0
    failures: list[Failure] = []
    updated: float | None = None


def _status_file(settings: Settings) -> Path:
    return settings.lock_file("knowledge-status")


def cancel_file(settings: Settings) -> Path:
    return settings.lock_file("knowledge-cancel")


def save(settings: Settings, status: JobStatus) -> None:
    status.updated = time.time()
    write_atomically(_status_file(settings), msgspec.json.encode(status))


def current(settings: Settings) -> JobStatus:
    try:
        with file_lock(settings.lock_file("knowledge"), wait=0):
            status = _saved(settings)
    except LockBusyError:
        status = _saved(settings)
        return status if status.state == "running" else JobStatus("running")
    # Nobody holds the lock, so a job that says it runs was killed.
    return msgspec.structs.replace(status, state="interrupted") if status.state == "running" else status


def _saved(settings: Settings) -> JobStatus:
    try:
        return msgspec.json.decode(_status_file(settings).read_bytes(), type=JobStatus)
    except (FileNotFoundError, msgspec.DecodeError):
        return JobStatus()


def cancel(settings: Settings) -> bool:
    """Ask the running job to stop. False if there is none."""
    is_running = current(settings).state == "running"
    if is_running:
        touch_private(cancel_file(settings))
    return is_running


_POLL_SECONDS = 0.1
_GRACE_SECONDS = 1  # For a cancelled job's threads to end the programs that they started.

_log = logging.getLogger(__name__)


class _CancelledError(Exception):
    """Ends a thread's work on its batch."""


class Build:
    """Making one takes the job's lock, and fails at once if the back end can't be used. `run` lets the lock go."""

    def __init__(self, settings: Settings, project: str, folder: str) -> None:
        self._settings, self._project, self._folder = settings, project, folder
        self.config = config.load(settings)
        self._ask: Callable[[str], str] = (Codex if self.config.backend == "codex" else Endpoint)(
            self.config, self._rest
        ).ask
        self._status = JobStatus("running")
        self._stop = threading.Event()
        self._guard = threading.Lock()
        self._held = ExitStack()
        try:
            self._held.enter_context(file_lock(settings.lock_file("knowledge"), wait=0.5))
        except LockBusyError as error:
            raise ChronicleError("A knowledge job is already running. Watch its status, or cancel it.") from error
        cancel_file(settings).unlink(missing_ok=True)

    def start(self) -> None:
        """Run for as long as this process lives. What is left is picked up by the next build."""
        threading.Thread(target=self.run, name="knowledge", daemon=True).start()

    def run(self, progress: Progress | None = None) -> JobStatus:
        with self._held:
            try:
                queue = deque(distill.pending(self._settings, self._project, self._folder, self.config.batch_chars))
                self._status.total = len(queue)
                save(self._settings, self._status)
                self._supervise(queue, progress)
            finally:
                with self._guard:
                    self._stop.set()
                    settled = self._status.done + len(self._status.failures)
                    self._status.state = "finished" if settled >= self._status.total else "cancelled"
                    save(self._settings, self._status)
        return self._status

    def _supervise(self, queue: deque[NoteBatch], progress: Progress | None) -> None:
        # Daemons, so that a request which hangs can't keep a cancelled job's process alive.
        threads = [
            threading.Thread(target=self._work, args=(queue,), daemon=True) for _ in range(self.config.concurrency)
        ]
        try:
            for thread in threads:
                thread.start()
            while any(thread.is_alive() for thread in threads) and not cancel_file(self._settings).exists():
                if progress:
                    progress(self._status.done + len(self._status.failures), self._status.total)
                time.sleep(_POLL_SECONDS)
        finally:
            self._stop.set()
            deadline = time.monotonic() + _GRACE_SECONDS
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join(max(0, deadline - time.monotonic()))

    def _rest(self, seconds: float) -> None:
        if self._stop.wait(seconds):
            raise _CancelledError

    def _work(self, queue: deque[NoteBatch]) -> None:
        while not self._stop.is_set():
            with self._guard:
                if not queue:
                    return
                batch = queue.popleft()
            try:
                self._distil(batch)
            except _CancelledError:
                return
            except (ChronicleError, OSError) as error:
                self._settle(Failure(batch.conversation.id, batch.span, mask(describe_error(error))))
            except Exception as error:
                _log.exception("A batch of notes crashed")
                self._settle(Failure(batch.conversation.id, batch.span, f"unexpected {type(error).__name__}"))
            else:
                self._settle(None)

    def _distil(self, batch: NoteBatch) -> None:
        if not config.notes_enabled(self._settings.reloaded()):
            raise _CancelledError
        if not distill.may_leave(self._settings, batch):
            return
        answer = self._ask(distill.request_text(batch))
        content = distill.note_content(batch, answer, self.config.model or "codex")
        if distill.may_leave(self._settings, batch):
            path = note_file(self._settings, batch.conversation.folder.name, batch.id)
            write_atomically(path, content)
            with connect(self._settings) as db, Pipeline(db, self._settings, SYNC) as pipeline:
                pipeline.add_item("knowledge", file_item(path))

    def _settle(self, failure: Failure | None) -> None:
        with self._guard:
            if self._status.state == "running":
                self._status.done += failure is None
                self._status.failures.extend(filter(None, [failure]))
                save(self._settings, self._status)
