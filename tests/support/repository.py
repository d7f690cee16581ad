"""A real Git repository, whose commits have given times."""

import os
import shutil
import subprocess

import pytest

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="Git is not installed")


class Repository:
    def __init__(self, path):
        self.path = path
        path.mkdir()
        self.git("init", "-q", "-b", "main")
        self.git("remote", "add", "origin", "https://git.example.com/dev/shop.git")

    def git(self, *arguments, **variables):
        command = ["git", "-c", "user.name=Dev", "-c", "user.email=dev@example.com", *arguments]
        return subprocess.check_output(command, cwd=self.path, env=os.environ | variables, text=True).strip()

    def commit(self, subject, authored, committed=None, **modules):
        """Write the Python modules and commit everything. A time is in 2026, such as `03-01T10:00`."""
        for name, text in modules.items():
            (self.path / f"{name}.py").write_text(text, "utf-8")
        self.git("add", "-A")
        times = {"GIT_AUTHOR_DATE": authored, "GIT_COMMITTER_DATE": committed or authored}
        self.git("commit", "-m", subject, **{name: f"2026-{time}:00Z" for name, time in times.items()})
        return self.git("rev-parse", "HEAD")
