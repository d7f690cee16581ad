"""Keeping a server's archive fresh, with no daemon and no work while nobody asks."""

import logging
import threading
import time

from chronicle.archive.database import connect, get_meta
from chronicle.errors import ChronicleError
from chronicle.ingest.sync import sync
from chronicle.model import Problem
from chronicle.settings import Settings

FRESH_SECONDS = 5
WAIT_SECONDS = 2

_log = logging.getLogger(__name__)


class _StoppedError(Exception):
    """Ends a sync between two units."""


class BackgroundSync:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._guard = threading.Lock()
        self._thread: threading.Thread | None = None
        self._started = -float("inf")
        self._stopping = False
        self._failure = ""
        self._reported: set[Problem] = set()

    def start(self, max_age: float = FRESH_SECONDS) -> None:
        """Look at the sources, unless that is under way or was begun less than `max_age` seconds ago."""
        with self._guard:
            if not self._is_running() and not self._stopping and time.monotonic() - self._started >= max_age:
                self._started = time.monotonic()
                self._thread = threading.Thread(target=self._run, name="sync", daemon=True)
                self._thread.start()

    def refresh(self, max_age: float = FRESH_SECONDS) -> str:
        """Start a look and wait a little for it. Gives what a reader must know if the archive is not up to date."""
        self.start(max_age)
        if self._thread:
            # Counted from the start of the look, so that a long first sync holds up only the first call.
            self._thread.join(max(0, self._started + WAIT_SECONDS - time.monotonic()))
        if not self._is_running():
            return self._failure
        with connect(self._settings) as db:
            progress = get_meta(db, "sync_progress")
        reached = f" ({progress} files, newest first)" if progress else ""
        return f"Still indexing{reached}, so older history may be missing. Ask again in a moment."

    def stop(self) -> None:
        self._stopping = True
        if self._thread:
            self._thread.join(WAIT_SECONDS)

    def _is_running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def _run(self) -> None:
        try:
            problems = set(sync(self._settings.reloaded(), self._check).problems)
        except _StoppedError:
            return
        except ChronicleError as error:
            self._failure = f"New history could not be indexed: {error}"
        except Exception:
            _log.exception("The sync crashed")
            self._failure = "New history could not be indexed. Run `chronicle sync` to see why."
        else:
            self._failure = ""
            for problem in problems - self._reported:
                _log.warning("%s: %s", problem.path, problem.reason)
            self._reported = problems

    def _check(self, done: int, total: int) -> None:
        if self._stopping:
            raise _StoppedError
