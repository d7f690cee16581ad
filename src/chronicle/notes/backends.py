"""The two ways to ask a model for notes: an OpenAI-compatible endpoint, or the Codex CLI with the user's sign-in."""

import json
import re
import shutil
import subprocess
import tempfile
import time
import tomllib
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from itertools import count
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

from chronicle import network
from chronicle.errors import ChronicleError
from chronicle.notes.config import NotesConfig
from chronicle.notes.distill import INSTRUCTIONS, SCHEMA, BatchError
from chronicle.sources.kit.source import folder_from_env
from chronicle.text.splitter import shorten

Sleep = Callable[[float], None]
"""Waits for that many seconds, and raises if the job is cancelled meanwhile."""

_MAX_ATTEMPTS = 3
_MAX_PAUSE_SECONDS = 120
_MAX_REPLY_BYTES = 8 << 20
_MAX_QUOTED_CHARS = 200
_RETRIED_STATUSES = (429, 502, 503, 529)
_STATUS_MEANINGS = {401: "The key was refused", 403: "The key was refused", 429: "The request was rate limited"}

# `--ephemeral` leaves no transcript for a sync to find. The rest takes away the model's tools, so that an
# instruction hidden in the history can affect nothing but the answer.
_CODEX_ARGUMENTS = (
    *("exec", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only", "--color", "never"),
    *("-c", "features.shell_tool=false", "-c", "features.hooks=false", "-c", "web_search=disabled"),
)
_POLL_SECONDS = 0.2


class NotesBackend(Protocol):
    def ask(self, prompt: str) -> str:
        """Return the model's answer, or raise `BatchError`. Several threads call this at once."""


def create_backend(config: NotesConfig, sleep: Sleep) -> NotesBackend:
    return _CodexBackend(config, sleep) if config.backend == "codex" else _EndpointBackend(config, sleep)


class _EndpointBackend:
    def __init__(self, config: NotesConfig, sleep: Sleep) -> None:
        self._config, self._sleep, self._key = config, sleep, config.read_key()
        if not (self._key.isascii() and self._key.isprintable()):
            raise ChronicleError(
                "The key for knowledge notes must be one line of plain text. Check its file or variable."
            )
        self._paused_until = 0.0  # A rate limit applies to all of the job's threads, so they share this.

    def ask(self, prompt: str) -> str:
        body: dict[str, Any] = {
            "model": self._config.model,
            "messages": [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": prompt}],
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "notes", "strict": True, "schema": SCHEMA},
            },
        }
        for attempt in count(1):
            self._wait_for_rate_limit()
            reply = self._post(body | self._config.extra)
            if 200 <= reply.status < 300:
                return _parse_completion(reply.body)
            if reply.status in (400, 422) and body.pop("response_format", None):
                continue  # Not every server supports schemas.
            if reply.status in _RETRIED_STATUSES:
                pause = _parse_retry_after(reply.headers.get("retry-after", ""), default=2**attempt)
                self._paused_until = time.monotonic() + pause
            if reply.status not in _RETRIED_STATUSES or attempt >= _MAX_ATTEMPTS:
                break
        raise BatchError(self._describe_refusal(reply))

    def _wait_for_rate_limit(self) -> None:
        while (seconds := self._paused_until - time.monotonic()) > 0:
            if seconds > _MAX_PAUSE_SECONDS:
                raise BatchError(f"The endpoint is rate limited for another {seconds:.0f} s. Build again after that.")
            self._sleep(seconds)

    def _post(self, body: dict[str, Any]) -> network.HttpReply:
        config, headers = self._config, {"Content-Type": "application/json"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        try:
            return network.post(
                config.endpoint,
                json.dumps(body, default=str).encode(),  # `extra` may contain a TOML date.
                headers,
                connect_timeout=config.timeout,
                timeout=config.timeout,
                max_reply_bytes=_MAX_REPLY_BYTES,
                use_proxy=not network.is_loopback(urlsplit(config.url).hostname or ""),
            )
        except network.RequestError as error:
            if isinstance(error.cause, TimeoutError):
                raise _timeout_error(config) from error
            raise BatchError(f"Can't reach {config.destination}: {error}.") from error

    def _describe_refusal(self, reply: network.HttpReply) -> str:
        text = reply.body.decode(errors="replace")
        if self._key:  # Some servers repeat the key that they refuse.
            text = text.replace(self._key, "[REDACTED]")
        meaning = _STATUS_MEANINGS.get(reply.status, "The request failed")
        return f"{meaning} (HTTP {reply.status}): {shorten(text, _MAX_QUOTED_CHARS)}"


class _CodexBackend:
    def __init__(self, config: NotesConfig, sleep: Sleep) -> None:
        program = shutil.which("codex")
        if not program:
            raise ChronicleError("The `codex` command is not on the PATH. Install it, or configure another backend.")
        self._config, self._sleep = config, sleep
        self._command = [program, *_CODEX_ARGUMENTS, *_arguments_to_disable_mcp_servers()]
        if config.model:
            self._command += ["--model", config.model]

    def ask(self, prompt: str) -> str:
        with tempfile.TemporaryDirectory(prefix="chronicle-notes-", ignore_cleanup_errors=True) as folder:
            prompt_file, answer_file, log_file = (Path(folder, name) for name in ("prompt", "answer", "log"))
            prompt_file.write_bytes(f"{INSTRUCTIONS}\n\n{prompt}".encode())
            command = [*self._command, "--output-last-message", str(answer_file), "-"]
            with prompt_file.open("rb") as stdin, log_file.open("wb") as log:
                exit_code = self._wait_for(subprocess.Popen(command, cwd=folder, stdin=stdin, stdout=log, stderr=log))
            if exit_code or not answer_file.exists():
                last_line = log_file.read_text("utf-8", "replace").strip().rpartition("\n")[2]
                raise BatchError(f"Codex exited with code {exit_code}: {shorten(last_line, _MAX_QUOTED_CHARS)}")
            return answer_file.read_text("utf-8", "replace")

    def _wait_for(self, process: "subprocess.Popen[bytes]") -> int:
        """Return the exit code. The process is terminated if it times out or the job is cancelled."""
        deadline = time.monotonic() + self._config.timeout
        with process:
            try:
                while process.poll() is None:
                    if time.monotonic() > deadline:
                        raise _timeout_error(self._config)
                    self._sleep(_POLL_SECONDS)
            finally:
                process.terminate()
        return process.returncode


def _timeout_error(config: NotesConfig) -> BatchError:
    return BatchError(f"The request timed out after {config.timeout:g} s. Raise the `timeout` setting.")


def _parse_completion(body: bytes) -> str:
    try:
        content = json.loads(body)["choices"][0]["message"]["content"]
        return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise BatchError("The reply is malformed: it is not a chat completion. Check the `url` setting.") from error


def _parse_retry_after(header: str, default: float) -> float:
    """Return the seconds to wait. The header is a number of seconds or a date."""
    for parse in (float, lambda date: parsedate_to_datetime(date).timestamp() - time.time()):
        try:
            return max(0.0, float(parse(header)))
        except ValueError:
            continue
    return default


def _arguments_to_disable_mcp_servers() -> list[str]:
    """Turn off each MCP server in the user's Codex settings, including Chronicle."""
    config_file = folder_from_env("CODEX_HOME", Path.home() / ".codex") / "config.toml"
    try:
        names = tomllib.loads(config_file.read_bytes().decode("utf-8-sig", "replace")).get("mcp_servers", {})
    except (FileNotFoundError, ValueError):
        return []  # Codex itself will say what is wrong with the file.
    arguments = []
    for name in names:
        if re.fullmatch(r"[\w-]+", name):
            arguments += ["-c", f"mcp_servers.{name}.enabled=false"]
    return arguments
