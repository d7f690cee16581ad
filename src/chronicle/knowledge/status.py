"""How a job stands, where any process can see it and ask it to stop."""

import time
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from chronicle.files import LockBusyError, locked, touch_private, write_atomically
from chronicle.settings import Settings


class Failure(Struct, frozen=True):
    conversation: str
    messages: str
    reason: str


class Status(Struct):
    state: Literal["idle", "running", "finished", "cancelled", "interrupted"] = "idle"
    total: int = 0
    done: int = 0
    failures: list[Failure] = []
    updated: float | None = None


def _status_file(settings: Settings) -> Path:
    return settings.lock_file("knowledge-status")


def cancel_file(settings: Settings) -> Path:
    return settings.lock_file("knowledge-cancel")


def save(settings: Settings, status: Status) -> None:
    status.updated = time.time()
    write_atomically(_status_file(settings), msgspec.json.encode(status))


def current(settings: Settings) -> Status:
    try:
        with locked(settings.lock_file("knowledge"), wait=0):
            status = _saved(settings)
    except LockBusyError:
        status = _saved(settings)
        return status if status.state == "running" else Status("running")
    # Nobody holds the lock, so a job that says it runs was killed.
    return msgspec.structs.replace(status, state="interrupted") if status.state == "running" else status


def _saved(settings: Settings) -> Status:
    try:
        return msgspec.json.decode(_status_file(settings).read_bytes(), type=Status)
    except (FileNotFoundError, msgspec.DecodeError):
        return Status()


def cancel(settings: Settings) -> bool:
    """Ask the running job to stop. False if there is none."""
    is_running = current(settings).state == "running"
    if is_running:
        touch_private(cancel_file(settings))
    return is_running
