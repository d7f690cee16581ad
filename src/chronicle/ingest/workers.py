"""Spreading the work of a large sync over the machine's cores."""

import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import partial
from typing import TypeVar

from chronicle.archive.database import Database, connect
from chronicle.ingest.parse import SourceInput
from chronicle.ingest.pipeline import SYNC, PreparedInput, prepare_input
from chronicle.settings import Settings

_MAX_WORKERS = 60  # Windows allows hardly more in one pool.
_MIN_BYTES_PER_WORKER = 24 << 20  # Less than this is parsed before a new process would have started.
_TASK_BYTES = 6 << 20
_ITEM_OVERHEAD_BYTES = 10_000  # Even an empty item takes time.
_QUEUED_TASKS_PER_WORKER = 6  # Enough that no worker is idle while the parent writes.

_Task = TypeVar("_Task")
_Output = TypeVar("_Output")


def prepare_inputs(db: Database, settings: Settings, inputs: Sequence[SourceInput]) -> Iterator[PreparedInput]:
    """Prepare a sync's inputs, in worker processes if that is faster, and yield the results in order."""
    workers = min(len(inputs), sum(given.item.size for given in inputs) // _MIN_BYTES_PER_WORKER)
    finished = 0
    for results in try_in_pool(partial(_run_task, settings), _group_into_tasks(inputs), workers):
        finished += len(results)
        yield from results
    for given in inputs[finished:]:
        yield prepare_input(db, settings, given, SYNC)


def try_in_pool(function: Callable[[_Task], _Output], tasks: Iterable[_Task], max_workers: int) -> Iterator[_Output]:
    """Yield the results in order, for as long as worker processes can give them. The caller does the rest."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if (workers := min(cores, max_workers, _MAX_WORKERS)) < 2:
        return
    # A worker may be killed, or a sandbox may forbid new processes.
    with suppress(BrokenProcessPool, OSError, NotImplementedError):
        # Forking would copy our open database, and any lock that one of the server's threads is holding.
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
        pending: deque[Future[_Output]] = deque()
        try:
            for task in tasks:
                pending.append(pool.submit(function, task))
                if len(pending) >= workers * _QUEUED_TASKS_PER_WORKER:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def _group_into_tasks(inputs: Sequence[SourceInput]) -> Iterator[list[SourceInput]]:
    task: list[SourceInput] = []
    size = 0
    for given in inputs:
        task.append(given)
        size += given.item.size + _ITEM_OVERHEAD_BYTES
        if size >= _TASK_BYTES:
            yield task
            task, size = [], 0
    if task:
        yield task


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    if hasattr(os, "nice"):
        os.nice(5)  # The writing process and any searches come first.
    gc.set_threshold(100_000)  # Parsing creates many objects and few cycles.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _run_task(settings: Settings, task: list[SourceInput]) -> list[PreparedInput]:
    with connect(settings) as db:
        return [prepare_input(db, settings, given, SYNC) for given in task]
