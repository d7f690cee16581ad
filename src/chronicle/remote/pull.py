"""Taking history from another machine over the person's own ssh. `pull` runs here, and `send` there."""

import re
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO

from chronicle.errors import ChronicleError, UsageError
from chronicle.ingest.report import Progress
from chronicle.remote import protocol, receive
from chronicle.remote.protocol import End, Offers, TransferBatch, Wanted
from chronicle.remote.send import Outbox, Transfer
from chronicle.settings import Settings

# Where uv and pipx install is often on the PATH of an interactive shell alone.
USUAL_COMMANDS = ("chronicle", "~/.local/bin/chronicle")

# No part may start with a dash or hold what a shell reads: ssh puts both parts into a ProxyCommand.
_DESTINATION = re.compile(r"(?:ssh://)?(?:\w[\w.+\\-]*@)*[\w\[:][\w.:%\[\]-]*")
_NOT_FOUND, _SSH_FAILED = 127, 255
_EXIT_SECONDS = 5

Note = Callable[[str], None]


class _NotInstalledError(ChronicleError):
    """The other machine's shell found no such command."""


def send(settings: Settings, source: IO[bytes], sink: IO[bytes]) -> None:
    outbox = Outbox(settings)
    _write(sink, protocol.encode(outbox.offers))
    wanted = protocol.expect(Wanted, protocol.decode(protocol.read(source)))
    for frame in outbox.batches(wanted.ids):
        _write(sink, frame)
    _write(sink, protocol.encode(End(outbox.too_large)))


def pull(
    settings: Settings,
    host: str,
    note: Note,
    *,
    ssh: Sequence[str] = ("ssh",),
    commands: Sequence[str] = USUAL_COMMANDS,
    no_sync: bool = False,
    progress: Progress | None = None,
) -> Transfer:
    """The first of `commands` that the other machine has is run. `note` gets each line that it or ssh prints."""
    if not _DESTINATION.fullmatch(host):
        raise UsageError(f"{host!r} is not an ssh host. Give HOST, USER@HOST or ssh://USER@HOST:PORT.")
    for command in commands:
        line = [*ssh, "-T", "--", host, f"{command} send{' --no-sync' if no_sync else ''}"]
        with suppress(_NotInstalledError), _session(line, host, note) as (source, sink):
            return _receive(settings, source, sink, progress)
    raise ChronicleError(
        f"{host} has no command {' or '.join(commands)}. Install it there, or give its path with --remote-command."
    )


def _receive(settings: Settings, source: IO[bytes], sink: IO[bytes], progress: Progress | None) -> Transfer:
    offered = protocol.expect(Offers, protocol.decode(protocol.read(source)))
    transfer = Transfer(offered, receive.choose(settings, offered), progress)
    _write(sink, protocol.encode(transfer.wanted))
    while True:
        frame = protocol.read(source)
        message = protocol.decode(frame)
        if isinstance(message, End):
            transfer.too_large = message.too_large
            return transfer
        transfer.count(frame, receive.store(settings, protocol.expect(TransferBatch, message)))


def _write(sink: IO[bytes], frame: bytes) -> None:
    sink.write(frame)
    sink.flush()


@contextmanager
def _session(line: Sequence[str], host: str, note: Note) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    try:
        process = subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    except OSError as error:
        raise ChronicleError(
            f"Can't run {line[0]}: {error.strerror}. Install OpenSSH, or name it with --ssh."
        ) from error
    assert process.stdin
    assert process.stdout
    # Passed on at once, since ssh may be asking the person to touch a key or open a link.
    relay = threading.Thread(target=_relay, args=(process.stderr, note), daemon=True)
    relay.start()
    try:
        yield process.stdout, process.stdin
    except (protocol.EndedError, BrokenPipeError) as error:
        raise _failure(host, _ended(process)) from error
    finally:
        _ended(process)
        relay.join(1)  # A shared connection may keep the pipe open.


def _relay(stream: IO[bytes], note: Note) -> None:
    with stream:
        for line in stream:
            note(line.decode(errors="replace").rstrip())


def _ended(process: "subprocess.Popen[bytes]") -> int:
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(OSError):
            pipe.close()
    with suppress(subprocess.TimeoutExpired):
        return process.wait(_EXIT_SECONDS)
    process.kill()
    return process.wait()


def _failure(host: str, status: int) -> ChronicleError:
    if status == _NOT_FOUND:
        return _NotInstalledError()
    if status == _SSH_FAILED:
        cause = f"ssh could not connect to {host}, or lost the connection. Check that `ssh {host}` works"
    else:
        cause = f"`chronicle send` on {host} stopped early (exit {status}). Check that Chronicle 2 or later runs there"
    return ChronicleError(f"{cause}, and pull again: it carries on from what is stored here.")
