"""The back end that runs the Codex CLI, on the person's own sign-in."""

import re
import shutil
import subprocess
import tempfile
import time
import tomllib
from collections.abc import Callable
from pathlib import Path

from chronicle.errors import ChronicleError
from chronicle.knowledge.config import Config
from chronicle.knowledge.distilling import INSTRUCTIONS, BatchError
from chronicle.sources.base import folder_from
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
    settings = folder_from("CODEX_HOME", Path.home() / ".codex") / "config.toml"
    try:
        names = tomllib.loads(decode(settings.read_bytes())).get("mcp_servers", {})
    except (FileNotFoundError, ValueError):
        return []  # Codex itself will say what is wrong with the file.
    return [
        word for name in names if re.fullmatch(r"[\w-]+", name) for word in ("-c", f"mcp_servers.{name}.enabled=false")
    ]


class Codex:
    def __init__(self, config: Config, rest: Callable[[float], None]) -> None:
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
