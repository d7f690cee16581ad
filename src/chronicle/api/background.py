"""The servers' sync policy: sync in a thread when a request comes, so that there is no daemon and no idle work."""

import logging
import threading
import time

from chronicle.api.context import Context, Freshness
from chronicle.archive.database import connect, get_meta
from chronicle.errors import ChronicleError
from chronicle.ingest.sync import sync
from chronicle.model import Problem
from chronicle.settings import Settings

FRESH_SECONDS = 5
WAIT_SECONDS = 2

_log = logging.getLogger(__name__)


class _StoppedError(Exception):
    """Ends a sync between two files."""


class BackgroundSync:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._started = -float("inf")
        self._stopping = False
        self._failure = ""
        self._logged: set[Problem] = set()

    def start(self, max_age: float = FRESH_SECONDS) -> None:
        """Start a sync, unless one is running or started less than `max_age` seconds ago."""
        with self._lock:
            if not self._is_running() and not self._stopping and time.monotonic() - self._started >= max_age:
                self._started = time.monotonic()
                thread = threading.Thread(target=self._run, name="sync", daemon=True)
                thread.start()
                self._thread = thread  # Only now may another thread join it.

    def refresh(self, ctx: Context, freshness: Freshness, max_age: float = FRESH_SECONDS) -> None:
        """Start a sync and wait briefly for it. If it fails or is still running, add a note that says so."""
        if freshness != "recent":
            self._wait()  # A sync that is already running may have passed the file that was just written.
        self.start(max_age if freshness == "recent" else 0)
        self._wait()
        if self._is_running():
            with connect(self._settings) as db:
                progress = get_meta(db, "sync_progress")
            reached = f" ({progress} files, newest first)" if progress else ""
            ctx.note(f"Still indexing{reached}, so older history may be missing. Ask again in a moment.")
        elif self._failure:
            ctx.note(self._failure)

    def stop(self) -> None:
        self._stopping = True
        if self._thread:
            self._thread.join(WAIT_SECONDS)

    def _wait(self) -> None:
        if self._thread:
            # Measured from the start of the sync, so that a long first sync delays only the first request.
            self._thread.join(max(0, self._started + WAIT_SECONDS - time.monotonic()))

    def _is_running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def _run(self) -> None:
        try:
            problems = set(sync(self._settings.reloaded(), self._stop_if_asked).problems)
        except _StoppedError:
            return
        except ChronicleError as error:
            self._failure = f"New history could not be indexed: {error}"
        except Exception:
            _log.exception("The sync crashed")
            self._failure = "New history could not be indexed. Run `chronicle sync` to see why."
        else:
            self._failure = ""
            for problem in problems - self._logged:
                _log.warning("%s: %s", problem.path, problem.reason)
            self._logged = problems

    def _stop_if_asked(self, done: int, total: int) -> None:
        if self._stopping:
            raise _StoppedError
