"""Start an MCP server as a client would, and ask for its tools."""

import logging
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO, cast

from chronicle import __version__
from chronicle.errors import ChronicleError

_NOT_MCP = "What it printed is not an MCP server's answer."


class ProbeResult(NamedTuple):
    version: str
    tools: list[str]


class StartError(ChronicleError):
    """A server did not get as far as listing its tools."""


def probe(command: Sequence[str], env: Mapping[str, str], timeout: float = 30) -> ProbeResult:
    """Return the server's version and tool names, or raise StartError. Either way, the server is stopped."""
    import asyncio  # Slow to import, and needed only if a client has an entry to try.

    # The SDK logs a traceback for each line that it can't parse. StartError reports that in one sentence.
    logging.getLogger("mcp.client.stdio").setLevel(logging.CRITICAL)
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as stderr:
        return asyncio.run(_list_tools(command, env, timeout, cast(TextIO, stderr)))


async def _list_tools(command: Sequence[str], env: Mapping[str, str], timeout: float, stderr: TextIO) -> ProbeResult:
    from mcp import Client, MCPError, StdioServerParameters, stdio_client  # Takes over a second to import.
    from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError
    from mcp.types import Implementation
    from pydantic import ValidationError

    printed_other_text = False

    async def on_message(message: object) -> None:
        nonlocal printed_other_text
        printed_other_text |= isinstance(message, Exception)

    server = StdioServerParameters(command=command[0], args=[*command[1:]], env={**os.environ, **env}, cwd=Path.home())
    client = Client(
        stdio_client(server, stderr),
        mode="legacy",  # The `initialize` handshake, which every client and server supports.
        client_info=Implementation(name="chronicle-doctor", version=__version__),
        read_timeout_seconds=timeout,
        message_handler=on_message,
    )
    try:
        async with client:
            tools = [tool.name for tool in (await client.list_tools()).tools]
            result = ProbeResult(client.server_info.version if client.server_info else "", tools)
    except* RequestTimeoutError:
        failure = f"It gave no answer in {timeout:g} seconds."
    except* ConnectionClosedError:
        stderr.seek(0)
        failure = ": ".join(["It stopped before listing its tools", *stderr.read().strip().splitlines()[-1:]])
    except* (MCPError, ValidationError, RuntimeError):  # The last is for an unknown protocol version.
        failure = _NOT_MCP
    except* (OSError, ValueError) as errors:
        error = errors.exceptions[0]
        failure = f"{command[0]} can't be run: {getattr(error, 'strerror', error)}."
    else:
        failure = ""
    if failure or printed_other_text:
        raise StartError(_NOT_MCP if printed_other_text else failure)
    return result
