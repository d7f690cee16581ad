"""Label questions for blame, from the `Entire-Checkpoint` trailers of a real history's commits.

The authors' own tool wrote each trailer, and it leads to the conversations behind the commit. Chronicle reads neither
the trailers nor their branch. Edits are read here without Chronicle's parsers, so that a fault in those can't hide.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from random import Random
from typing import NamedTuple

from real_history import CHECKOUT, git, read_manifest

_MIN_LINE_CHARS = 30  # Any conversation may have written a shorter line.
_LINES_PER_FILE = 2
_BLAMED_LINE = re.compile(r"^([0-9a-f]{40,}) \d+ (\d+).*\n(?:[^\t].*\n)*\t(.*)", re.MULTILINE)
_ADDED_LINE = re.compile(r"^\+(.*)", re.MULTILINE)


class Case(NamedTuple):
    query: str
    conversations: set[str]  # Any of them is a right answer.


class Labels:
    def __init__(self, home: Path) -> None:
        manifest = read_manifest(home)
        self._checkout = home / CHECKOUT
        self._lines_by = cache(lambda conversation: _written_lines(home / manifest.transcripts[conversation]))
        self._behind: dict[str, set[str]] = {}
        log = git(self._checkout, "log", "--no-merges", "-z", "--format=%H %(trailers:key=Entire-Checkpoint,valueonly)")
        for commit, *checkpoints in map(str.split, filter(None, log.split("\0"))):
            if conversations := {
                each for checkpoint in checkpoints for each in manifest.checkpoints.get(checkpoint, [])
            }:
                self._behind[commit] = conversations

    def lines(self, random: Random) -> Iterator[Case]:
        """Lines of the checkout, in random order. The answer is a conversation behind its commit that wrote it."""
        # The files that Git takes for text, and that have a line of that length.
        files = git(self._checkout, "grep", "-IlzE", f".{{{_MIN_LINE_CHARS}}}").split("\0")[:-1]
        for file in random.sample(files, len(files)):
            blamed = _BLAMED_LINE.findall(git(self._checkout, "blame", "--porcelain", "--", file))
            random.shuffle(blamed)
            cases = (Case(f"{file}:{number}", self._writers(commit, line)) for commit, number, line in blamed)
            yield from islice((case for case in cases if case.conversations), _LINES_PER_FILE)

    def commits(self, random: Random) -> Iterator[Case]:
        """Commits that add a line which one of their conversations wrote, in random order."""
        for commit in random.sample(sorted(self._behind), len(self._behind)):
            added = _ADDED_LINE.findall(git(self._checkout, "show", "--format=", commit))
            if any(self._writers(commit, line) for line in added):
                yield Case(commit[:10], self._behind[commit])

    def _writers(self, commit: str, line: str) -> set[str]:
        return {each for each in self._behind.get(commit, ()) if line.strip() in self._lines_by(each)}


def _written_lines(transcript: Path) -> set[str]:
    """The long lines that its edit tools wrote, without their indentation."""
    texts: list[str] = []

    def collect(fields: dict[str, object]) -> dict[str, object]:
        for key, value in fields.items():
            if not isinstance(value, str):
                continue
            if key == "new_string" or (key == "content" and "file_path" in fields):
                texts.append(value)
            elif value.startswith("*** Begin Patch"):
                texts.extend(_ADDED_LINE.findall(value))
        return fields

    data = transcript.read_bytes()
    for record in [data] if transcript.suffix == ".json" else data.splitlines():
        with suppress(ValueError):  # A copy may end in the middle of a record.
            json.loads(record, object_hook=collect)
    lines = (line.strip() for text in texts for line in text.split("\n"))
    return {line for line in lines if len(line) >= _MIN_LINE_CHARS}
