"""Asking Git about a checkout, without changing it or reaching a network."""

import os
import subprocess

_TIMEOUT_SECONDS = 5
# A repository's settings may name programs for Git to run, which a mere question should not start.
_OPTIONS = (
    *("--no-pager", "--no-optional-locks", "--literal-pathspecs"),
    *("-c", "core.fsmonitor=false", "-c", "log.showSignature=false"),
    *("-c", "core.quotePath=false", "-c", "color.ui=never", "-c", "protocol.allow=never"),
)
# Git sets these for its hooks, and they would override the folder.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


class GitUnavailableError(Exception):
    """Git is missing or too slow, so its silence says nothing about the repository."""


def ask_git(folder: str, *arguments: str) -> str:
    """As `git_output`, for callers to whom no answer means the same as an empty one."""
    return git_output(folder, *arguments) or ""


def git_output(folder: str, *arguments: str) -> str | None:
    """As `run_git`, but None too if Git is missing or slow."""
    try:
        return run_git(folder, *arguments)
    except GitUnavailableError:
        return None


def run_git(folder: str, *arguments: str) -> str | None:
    """Git's output, or None if it refuses. An argument must not be unchecked input."""
    environment = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    try:
        done = subprocess.run(
            ["git", "-C", folder, *_OPTIONS, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            env=environment | {"GIT_NO_LAZY_FETCH": "1"},
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise GitUnavailableError from error
    return None if done.returncode else done.stdout.decode(errors="replace")
