"""Sharing a large sync among the machine's cores."""

import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from chronicle.archive.database import Database, connect
from chronicle.ingest.pipeline import Done, Job, perform
from chronicle.settings import Settings

_TASK_BYTES = 6 << 20
_BYTES_PER_WORKER = 24 << 20  # Less than this is read before a process would have started.
_TASKS_AHEAD = 6  # For each worker, so that none idles while the parent writes.


def performed(jobs: Sequence[Job], db: Database, settings: Settings) -> Iterator[Done]:
    """The jobs' results, in order."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(cores, len(jobs), 60, sum(job.unit.size for job in jobs) // _BYTES_PER_WORKER)
    finished = 0
    if workers > 1:
        try:
            for done in _in_parallel(jobs, workers, settings):
                finished += 1
                yield done
        except (BrokenProcessPool, OSError, NotImplementedError):
            pass  # A worker was killed, or this sandbox has none: carry on alone.
    for job in jobs[finished:]:
        yield perform(job, db, settings)


def _in_parallel(jobs: Sequence[Job], workers: int, settings: Settings) -> Iterator[Done]:
    # Forking would copy the server's threads' locks and our open database.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
    pending: deque[Future[list[Done]]] = deque()
    try:
        for task in _tasks(jobs):
            pending.append(pool.submit(_perform_task, task, settings))
            if len(pending) >= workers * _TASKS_AHEAD:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _tasks(jobs: Sequence[Job]) -> Iterator[list[Job]]:
    task: list[Job] = []
    size = 0
    for job in jobs:
        task.append(job)
        size += job.unit.size + 10_000
        if size >= _TASK_BYTES:
            yield task
            task, size = [], 0
    if task:
        yield task


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C means.
    if hasattr(os, "nice"):
        os.nice(5)  # The writer and searches come first.
    gc.set_threshold(100_000)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _perform_task(jobs: list[Job], settings: Settings) -> list[Done]:
    with connect(settings) as db:
        return [perform(job, db, settings) for job in jobs]
