"""A scratch home folder for the stress runs, and the real command inside it."""

import json
import os
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random
from typing import Any

COMMAND = [sys.executable, "-m", "chronicle"]

_KEPT = ("PATH", "PYTHONPATH", "SYSTEMROOT", "TEMP", "TMP")
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_WORDS = ["".join(Random(number).choices(_SYLLABLES, k=2 + number % 3)) for number in range(20_000)]


def prose(random: Random, words: int) -> str:
    return " ".join(random.choices(_WORDS, k=words)) + "."


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.base = path / ".chronicle"
        self.env = {name: os.environ[name] for name in _KEPT if name in os.environ}
        self.env |= dict.fromkeys(("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"), str(path))

    def start(self, *args: object, **options: Any) -> subprocess.Popen[str]:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        return subprocess.Popen([*COMMAND, *map(str, args)], env=self.env, cwd=self.path, encoding="utf-8", **pipes)

    def run(self, *args: object) -> str:
        process = self.start(*args)
        output, errors = process.communicate()
        assert process.returncode == 0, f"chronicle {args[0]} failed: {errors}{output}"
        return output

    def json(self, *args: object) -> Any:
        return json.loads(self.run(*args, "--json"))


@contextmanager
def scratch_home() -> Iterator[Home]:
    with tempfile.TemporaryDirectory(prefix="chronicle-stress-") as folder:
        yield Home(Path(folder).resolve())


class Transcript:
    """A Claude Code transcript that grows."""

    def __init__(self, home: Home, number: int) -> None:
        self.session = str(uuid.UUID(int=number))
        self.path = home.path / ".claude/projects/-work-shop" / f"{self.session}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.count = 0

    def say(self, role: str, content: object) -> None:
        record = {
            "type": role,
            "sessionId": self.session,
            "cwd": "/work/shop",
            "uuid": f"{self.session}-{self.count}",
            "parentUuid": f"{self.session}-{self.count - 1}" if self.count else None,
            "timestamp": f"2026-03-20T10:00:00.{self.count:06}Z",
            "message": {"role": role, "content": content},
        }
        self.count += 1
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")

    def exchange(self, prompt: str, output: str, reply: str) -> None:
        """A prompt, a command with its output, and a reply."""
        call = f"call-{self.count}"
        self.say("user", prompt)
        self.say("assistant", [{"type": "tool_use", "id": call, "name": "Bash", "input": {"command": "make"}}])
        self.say("user", [{"type": "tool_result", "tool_use_id": call, "content": output}])
        self.say("assistant", [{"type": "text", "text": reply}])
