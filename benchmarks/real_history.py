"""Turn a repository that publishes its agents' transcripts into a scratch home folder.

git clone https://github.com/entireio/cli CLONE
python benchmarks/real_history.py CLONE HOME

The branch `entire/checkpoints/v1` has a folder for each checkpoint, with a copy of every conversation that led to it.
HOME gets the longest copy of each, in its app's folder, and a checkout of the default branch. The authors' paths are
rewritten to that checkout. A HOME that was already made from the same commits is kept as it is.
"""

import argparse
import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

import msgspec
from harness import Home, with_temporary_archive

BRANCH = "entire/checkpoints/v1"
CHECKOUT = "work/project"

_MANIFEST = "real-history.json"
_TRANSCRIPT = re.compile(r"^\d+ blob (\w+)\t(\w\w)/(\w+)/(?:\d+/)?full\.jsonl$", re.MULTILINE)
_WORKTREE = re.compile(r"/\.(?:claude/)?worktrees/")
_HEADER_BYTES = 500
_MIN_ROOT_DEPTH = 3  # A shorter path, such as /home/ann, is also the start of paths outside the project.


class Manifest(msgspec.Struct):
    """What a home was made from. It is written last, so its presence shows that the home is complete."""

    commits: list[str]  # The default branch's and the transcripts' branch's.
    transcripts: dict[str, str]  # Each conversation's file, relative to the home.
    checkpoints: dict[str, list[str]]  # The conversations of each checkpoint.


class Identity(NamedTuple):
    conversation: str
    file: str  # Relative to the home.


def git(folder: Path, *args: object) -> str:
    done = subprocess.run(["git", *map(str, args)], cwd=folder, env=Home(folder).env, capture_output=True)
    if done.returncode:
        raise SystemExit(f"git {args[0]} failed in {folder}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace")


def read_manifest(home: Path) -> Manifest:
    if not (home / _MANIFEST).is_file():
        raise SystemExit(f"{home} was not made by real_history.py, or not to the end. Name a new folder for that.")
    return msgspec.json.decode((home / _MANIFEST).read_bytes(), type=Manifest)


def synced(home: Path) -> AbstractContextManager[Home]:
    """Archive a home that this script made. Commands then run in its checkout."""
    read_manifest(home)
    return with_temporary_archive(home, home / CHECKOUT)


def lay_out(clone: Path, home: Path) -> Manifest:
    tips = git(clone, "for-each-ref", "--format=%(objectname)", f"refs/heads/{BRANCH}", f"refs/remotes/*/{BRANCH}")
    if not tips:
        raise SystemExit(f"{clone} has no branch {BRANCH}.")
    commits = [git(clone, "rev-parse", "HEAD").strip(), tips.split()[0]]
    if home.is_dir() and any(home.iterdir()):
        if (manifest := read_manifest(home)).commits != commits:
            raise SystemExit(f"{home} was made from other commits. Name a new folder.")
        return manifest
    home.mkdir(parents=True, exist_ok=True)
    git(home, "clone", "--quiet", "--shared", clone, CHECKOUT)
    git(home / CHECKOUT, "update-ref", "-d", f"refs/remotes/origin/{BRANCH}")  # An ordinary project has no such branch.
    manifest = Manifest(commits, *_write_transcripts(clone, commits[1], home))
    (home / _MANIFEST).write_bytes(msgspec.json.encode(manifest))
    return manifest


def _write_transcripts(clone: Path, commit: str, home: Path) -> tuple[dict[str, str], dict[str, list[str]]]:
    files: dict[str, str] = {}
    sizes: dict[str, int] = defaultdict(int)
    checkpoints = defaultdict(list)
    for checkpoint, data in _stored_transcripts(clone, commit):
        moved = _move_to(home / CHECKOUT, data)
        if not (found := _identify(moved)):
            continue
        checkpoints[checkpoint].append(found.conversation)
        if len(data) > sizes[found.conversation]:
            sizes[found.conversation] = len(data)
            path = home / files.setdefault(found.conversation, found.file)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(moved)
    return files, checkpoints


def _stored_transcripts(clone: Path, commit: str) -> Iterator[tuple[str, bytes]]:
    """Yield each transcript with its checkpoint's id. Those that an incomplete clone lacks are skipped."""
    command, pipe = ["git", "cat-file", "--batch"], subprocess.PIPE
    with subprocess.Popen(command, cwd=clone, env=Home(clone).env, stdin=pipe, stdout=pipe) as reader:
        assert reader.stdin
        assert reader.stdout
        for blob, shard, rest in _TRANSCRIPT.findall(git(clone, "ls-tree", "-r", commit)):
            reader.stdin.write(f"{blob}\n".encode())
            reader.stdin.flush()
            if (size := reader.stdout.readline().split()[-1]).isdigit():
                yield shard + rest, reader.stdout.read(int(size))
                reader.stdout.readline()


def _identify(data: bytes) -> Identity | None:
    """Recognize a transcript of Codex, Gemini CLI or Claude Code. The times in file names are not read."""
    if b'"session_meta"' in data[:_HEADER_BYTES]:
        name = _first_value(data, "id")
        file = f".codex/sessions/2026/01/01/rollout-2026-01-01T00-00-00-{name}.jsonl"
    elif project := _first_value(data[:_HEADER_BYTES], "projectHash"):
        name, suffix = _first_value(data, "sessionId"), "json" if data[1:2].isspace() else "jsonl"
        file = f".gemini/tmp/{_as_name(project)}/chats/session-2026-01-01T00-00-{name[:8]}.{suffix}"
    elif b'"parentUuid"' in data:
        name = _first_value(data, "sessionId")
        file = f".claude/projects/{_as_name(_first_value(data, 'cwd'))}/{name}.jsonl"
    else:
        return None
    return Identity(name, file) if re.fullmatch(r"[\w-]+", name) else None


def _move_to(checkout: Path, data: bytes) -> bytes:
    root = _WORKTREE.split(_first_value(data, "cwd"))[0]
    if root.count("/") < _MIN_ROOT_DEPTH:
        return data
    escaped = json.dumps(checkout.as_posix())[1:-1].encode()
    return re.sub(re.escape(root).encode() + rb"(?![\w-])", lambda _: escaped, data)


def _first_value(data: bytes, key: str) -> str:
    match = re.search(rf'"{key}": ?"([^"]+)"'.encode(), data)
    return match[1].decode() if match else ""


def _as_name(text: str) -> str:
    return re.sub(r"[^0-9A-Za-z]", "-", text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("home", type=Path)
    args = parser.parse_args()
    if not args.clone.is_dir():
        parser.error(f"{args.clone} is not a folder")
    manifest = lay_out(args.clone.resolve(), args.home.resolve())
    megabytes = sum((args.home / file).stat().st_size for file in manifest.transcripts.values()) / 1e6
    print(f"{len(manifest.transcripts)} transcripts, {megabytes:.0f} MB, beside commit {manifest.commits[0][:10]}")


if __name__ == "__main__":
    main()
