"""The back end that runs the Codex CLI, on the person's own sign-in."""

import json
import re
import shutil
import subprocess
import tempfile
import time
import tomllib
import urllib.request
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit

from chronicle import __version__
from chronicle.errors import ChronicleError
from chronicle.notes.config import NotesConfig
from chronicle.notes.distill import INSTRUCTIONS, SCHEMA, BatchError
from chronicle.sources.kit.source import folder_from_env
from chronicle.text.encoding import decode
from chronicle.text.splitter import shorten

# `--ephemeral` leaves no transcript to be indexed. The rest keeps an instruction in the history from reaching
# anything but the text that it came in.
_ARGUMENTS = (
    *("exec", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only", "--color", "never"),
    *("-c", "features.shell_tool=false", "-c", "features.hooks=false", "-c", "web_search=disabled"),
)
_POLL_SECONDS = 0.2


def _without_servers() -> list[str]:
    """Turn off each MCP server in the person's settings, Chronicle included."""
    settings = folder_from_env("CODEX_HOME", Path.home() / ".codex") / "config.toml"
    try:
        names = tomllib.loads(decode(settings.read_bytes())).get("mcp_servers", {})
    except (FileNotFoundError, ValueError):
        return []  # Codex itself will say what is wrong with the file.
    return [
        word for name in names if re.fullmatch(r"[\w-]+", name) for word in ("-c", f"mcp_servers.{name}.enabled=false")
    ]


class Codex:
    def __init__(self, config: NotesConfig, rest: Callable[[float], None]) -> None:
        """`rest` waits for so many seconds, and raises if the job is cancelled."""
        program = shutil.which("codex")
        if not program:
            raise ChronicleError("The `codex` command is not on the PATH. Install it, or configure another back end.")
        self._command = [
            program,
            *_ARGUMENTS,
            *_without_servers(),
            *(["--model", config.model] if config.model else []),
        ]
        self._timeout, self._rest = config.timeout, rest

    def ask(self, text: str) -> str:
        with tempfile.TemporaryDirectory(prefix="chronicle-notes-", ignore_cleanup_errors=True) as folder:
            prompt, answer, log = (Path(folder, name) for name in ("prompt", "answer", "log"))
            prompt.write_bytes(f"{INSTRUCTIONS}\n\n{text}".encode())
            with prompt.open("rb") as given, log.open("wb") as said:
                command = [*self._command, "--output-last-message", str(answer), "-"]
                status = self._finish(subprocess.Popen(command, cwd=folder, stdin=given, stdout=said, stderr=said))
            if status or not answer.exists():
                last_line = log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
                raise BatchError(f"codex exited with {status}: {shorten(last_line, 200)}")
            return answer.read_text("utf-8", "replace")

    def _finish(self, process: "subprocess.Popen[bytes]") -> int:
        deadline = time.monotonic() + self._timeout
        with process:
            try:
                while process.poll() is None:
                    if time.monotonic() > deadline:
                        raise BatchError(f"timed out after {self._timeout:g} s; raise `timeout`")
                    self._rest(_POLL_SECONDS)
            finally:
                process.terminate()
        return process.returncode


_ATTEMPTS = 3
_LONGEST_WAIT_SECONDS = 120
_LARGEST_REPLY_BYTES = 8 << 20
_PASSING_TROUBLE = (429, 502, 503, 529)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """The text and the key go where the person said, and nowhere else."""

    def redirect_request(self, *args: Any, **options: Any) -> None:
        return None


class Endpoint:
    def __init__(self, config: NotesConfig, rest: Callable[[float], None]) -> None:
        """`rest` waits for so many seconds, and raises if the job is cancelled."""
        self._config, self._rest, self._key = config, rest, config.read_key()
        if not (self._key.isascii() and self._key.isprintable()):
            raise ChronicleError(
                "The key for knowledge notes must be one line of plain text. Check its file or variable."
            )
        is_local = urlsplit(config.url).hostname in ("localhost", "127.0.0.1", "::1")
        self._opener = urllib.request.build_opener(_NoRedirects, urllib.request.ProxyHandler({} if is_local else None))
        self._quiet_until = 0.0  # Shared by all of the job's threads, as a rate limit is.

    def ask(self, text: str) -> str:
        body: dict[str, Any] = {
            "model": self._config.model,
            "messages": [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": text}],
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "notes", "strict": True, "schema": SCHEMA},
            },
        }
        attempt = 0
        while True:
            self._wait_out_the_limit()
            attempt += 1
            try:
                return _answer_in(self._post(body | self._config.extra))
            except HTTPError as error:
                with error:
                    said = self._without_key(error.read(2000).decode(errors="replace"))
                if error.code in (400, 422) and body.pop("response_format", None):
                    continue  # Not every server knows schemas.
                if error.code in _PASSING_TROUBLE:
                    self._quiet_until = time.monotonic() + _seconds_in(error.headers.get("Retry-After"), 2**attempt)
                if error.code not in _PASSING_TROUBLE or attempt >= _ATTEMPTS:
                    raise BatchError(f"{_meaning(error.code)} (HTTP {error.code}): {shorten(said, 200)}") from error

    def _wait_out_the_limit(self) -> None:
        while (seconds := self._quiet_until - time.monotonic()) > 0:
            if seconds > _LONGEST_WAIT_SECONDS:
                raise BatchError(f"rate limited: the endpoint asks for a pause of {seconds:.0f} s; build again then")
            self._rest(seconds)

    def _post(self, body: dict[str, Any]) -> bytes:
        headers = {"Content-Type": "application/json", "User-Agent": f"chronicle/{__version__}"}
        headers |= {"Authorization": f"Bearer {self._key}"} if self._key else {}
        request = urllib.request.Request(self._config.endpoint, json.dumps(body, default=str).encode(), headers)
        try:
            with self._opener.open(request, timeout=self._config.timeout) as response:
                return bytes(response.read(_LARGEST_REPLY_BYTES))
        except HTTPError:
            raise
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, TimeoutError):
                raise BatchError(f"timed out after {self._config.timeout:g} s; raise `timeout`") from error
            raise BatchError(f"can't reach {self._config.destination}: {cause}") from error

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[REDACTED]") if self._key else text


def _answer_in(response: bytes) -> str:
    try:
        content = json.loads(response)["choices"][0]["message"]["content"]
        return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise BatchError("the reply is malformed: it is no chat completion; check the `url`") from error


def _meaning(status: int) -> str:
    return {401: "the key was refused", 403: "the key was refused", 429: "rate limited"}.get(
        status, "the request failed"
    )


def _seconds_in(retry_after: str | None, otherwise: float) -> float:
    """The header holds seconds or a date."""
    for read in (float, lambda date: parsedate_to_datetime(date).timestamp() - time.time()):
        try:
            return max(0.0, float(read(retry_after or "")))
        except ValueError:
            continue
    return otherwise
