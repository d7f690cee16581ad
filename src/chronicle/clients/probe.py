"""Start an MCP server as a client would, and ask for its tools."""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import IO, Any, NamedTuple

from chronicle import __version__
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
