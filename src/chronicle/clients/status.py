"""Each client's entry, and whether it really starts."""

import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Thread
from typing import IO, Any, Literal, NamedTuple

from msgspec import Struct

from chronicle import __version__
from chronicle.clients import entry, install
from chronicle.clients.config_file import ConfigError, ConfigFile
from chronicle.clients.registry import Client, all_clients
from chronicle.errors import ChronicleError

_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "chronicle-doctor", "version": __version__},
}


class Greeting(NamedTuple):
    version: str
    tools: list[str]


class StartError(ChronicleError):
    """A server did not get as far as listing its tools."""


def probe(command: Sequence[str], env: Mapping[str, str], timeout: float = 30) -> Greeting:
    with tempfile.TemporaryFile() as log:
        try:
            server = subprocess.Popen(
                command,
                env={**os.environ, **env},
                cwd=Path.home(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        except (OSError, ValueError) as error:
            raise StartError(f"{command[0]} can't be run: {getattr(error, 'strerror', error)}.") from error
        answer: Future[Greeting] = Future()
        # A daemon, since a wrapper's child may hold the pipe open after the wrapper is killed.
        Thread(target=_talk, args=(server, answer), daemon=True).start()
        try:
            return answer.result(timeout)
        except TimeoutError:
            raise StartError(f"It gave no answer in {timeout:g} seconds.") from None
        except (OSError, EOFError):
            log.seek(0)
            last_words = log.read().decode(errors="replace").strip().splitlines()[-1:]
            raise StartError(": ".join(["It stopped before listing its tools", *last_words])) from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise StartError("What it printed is not an MCP server's answer.") from None
        finally:
            _stop(server)


def _talk(server: "subprocess.Popen[bytes]", answer: Future[Greeting]) -> None:
    try:
        answer.set_result(_greet(server))
    except Exception as error:
        answer.set_exception(error)


def _greet(server: "subprocess.Popen[bytes]") -> Greeting:
    assert server.stdin
    assert server.stdout
    with server.stdout:
        _send(server.stdin, id=1, method="initialize", params=_HELLO)
        version = _result(server.stdout, 1)["serverInfo"].get("version", "")
        _send(server.stdin, method="notifications/initialized")
        _send(server.stdin, id=2, method="tools/list")
        return Greeting(str(version), [tool["name"] for tool in _result(server.stdout, 2)["tools"]])


def _send(stream: IO[bytes], **message: Any) -> None:
    stream.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    stream.flush()


def _result(stream: IO[bytes], request: int) -> Any:
    for line in stream:
        if (message := json.loads(line)).get("id") == request:
            return message["result"]
    raise EOFError


def _stop(server: "subprocess.Popen[bytes]") -> None:
    assert server.stdin
    with suppress(OSError):
        server.stdin.close()
    with suppress(subprocess.TimeoutExpired):
        server.wait(2)
    server.kill()
    server.wait()


# `absent`: the client is installed and has no entry. `untried`: the entry was not started.
State = Literal["works", "untried", "absent", "broken"]


class ClientStatus(Struct):
    name: str
    label: str
    file: Path
    state: State
    detail: str = ""
    mend: str = ""
    command: list[str] = []
    hooks: bool = False
    skill: bool = False


def client_statuses(*, start: bool = True) -> list[ClientStatus]:
    """Every client that is installed or has an entry. A command that several entries share is started once."""
    try_once = cache(_try)
    statuses = []
    for client in all_clients():
        status, found = _look(client)
        if found and status.state == "untried" and start:
            status.state, status.detail = try_once(tuple(found.command), tuple(found.env.items()))
        if status.state in ("absent", "broken") and not status.mend:
            status.mend = f"Run `chronicle add {shlex.quote(client.name)}`."
        if client.detected or status.state != "absent":
            statuses.append(status)
    return statuses


def _look(client: Client) -> tuple[ClientStatus, entry.ServerEntry | None]:
    status = ClientStatus(client.name, client.label, client.file, "untried")
    status.skill = bool(client.skills and os.path.exists(install.file_in(client.skills)))
    try:
        found = next(iter(entry.entries(ConfigFile(client.file))), None)
        status.hooks = bool(client.hooks and entry.commands(ConfigFile(client.hooks.file)))
    except ConfigError as error:
        status.state, status.detail = "broken", str(error)
        status.mend = f"Mend that file, then run `chronicle add {shlex.quote(client.name)}`."
        return status, None
    if found is None:
        status.state, status.detail = "absent", "Chronicle is not in its settings."
        return status, None
    status.command = found.command
    if found.disabled:
        status.state, status.detail = "broken", "The entry is switched off."
        status.mend = f"Turn it on in {client.label}."
    elif _fetches_by_name(found.command):
        status.state, status.detail = "broken", "The entry fetches another project's package from PyPI."
    return status, found


def _fetches_by_name(command: list[str]) -> bool:
    """Such an entry is never started: that would download and run a package that is not this one."""
    arguments = [piece for word in command[1:] for piece in word.split("=", 1)]
    runners = {Path(word).stem.lower() for word in command}
    if not runners & {"uvx", "pipx"} and not runners >= {"uv", "tool"}:
        return False
    wanted = next((arguments[at + 1] for at, word in enumerate(arguments[:-1]) if word in ("--from", "--spec")), None)
    return any("chronicle" in word and not set(word) & set("/\\") for word in ([wanted] if wanted else arguments))


def _try(command: tuple[str, ...], env: tuple[tuple[str, str], ...]) -> tuple[State, str]:
    try:
        version, tools = probe(command, dict(env))
    except StartError as error:
        return "broken", str(error)
    if "search_history" not in tools:
        return "broken", "It starts some other server."
    return "works", f"It starts version {version} and lists {len(tools)} tools."
