"""Sharing history between machines: both ends of a push, and both ends of a pull."""

import logging
from collections.abc import Sequence
from typing import IO

from chronicle.api.context import Context
from chronicle.archive.database import connect
from chronicle.remote import protocol, receive
from chronicle.remote import pull as over_ssh
from chronicle.remote import push as over_http
from chronicle.remote.machines import SameMachineError
from chronicle.remote.protocol import (
    INGEST_PATH,
    MAX_FRAME_BYTES,
    MEDIA_TYPE,
    FrameTooLargeError,
    MalformedError,
    read_token,
)
from chronicle.remote.send import Transfer

__all__ = [
    "INGEST_PATH",
    "MAX_FRAME_BYTES",
    "MEDIA_TYPE",
    "FrameTooLargeError",
    "MalformedError",
    "SameMachineError",
    "Transfer",
    "answer_pull",
    "answer_push",
    "prepare_archive",
    "pull",
    "push",
    "read_token",
]

_log = logging.getLogger(__name__)


def push(ctx: Context, url: str, *, allow_http: bool = False) -> Transfer:
    """Send a hub the history that it lacks. The hub's token comes from the environment."""
    hub, token = over_http.parse_hub_url(url, allow_http), read_token()
    ctx.sync("complete")
    with ctx.progress("Pushing") as progress:
        transfer = over_http.push(ctx.settings, hub, token, progress)
    _note_if_renamed(ctx, transfer)
    return transfer


def answer_push(ctx: Context, frame: bytes) -> bytes:
    """Handle one request of another machine's push, and return the frame to reply with."""
    message = protocol.decode(frame)
    if isinstance(message, protocol.Offers):
        return protocol.encode(receive.choose(ctx.settings, message))
    batch = protocol.expect(protocol.TransferBatch, message)
    result = receive.store(ctx.settings, batch)
    _log.info("From %s: %d added, %d updated", batch.sender.name, result.added, result.updated)
    return protocol.encode(result)


def prepare_archive(ctx: Context) -> None:
    """Create or migrate the archive, so that a hub whose archive is unusable fails at its start."""
    with connect(ctx.settings):
        pass


def pull(
    ctx: Context,
    host: str,
    *,
    ssh: Sequence[str] = ("ssh",),
    remote_command: str | None = None,
    remote_sync: bool = True,
) -> Transfer:
    """Fetch the history that this archive lacks from an ssh host. `remote_command` is how to run Chronicle there."""
    ctx.sync("complete")
    with ctx.progress("Pulling") as progress:
        transfer = over_ssh.pull(
            ctx.settings,
            host,
            ctx.on_note or ctx.note,  # `note` drops repeats, but ssh may ask the user the same thing twice.
            ssh=ssh,
            remote_command=remote_command,
            remote_sync=remote_sync,
            progress=progress,
        )
    _note_if_renamed(ctx, transfer)
    return transfer


def answer_pull(ctx: Context, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
    """Send history to the machine that is pulling on these streams."""
    ctx.sync("complete")
    over_ssh.answer_pull(ctx.settings, incoming, outgoing)


def _note_if_renamed(ctx: Context, transfer: Transfer) -> None:
    own_name, given_name = transfer.offered.sender.name, transfer.wanted.host
    if given_name != own_name and transfer.sent:
        ctx.note(
            f"Another machine is already called {own_name}, so this history is filed under {given_name}. "
            'To name it yourself, set `host = "NAME"` in settings.toml on the machine that it comes from.'
        )
