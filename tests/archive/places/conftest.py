import pytest

from support.transcripts import Edit


class Places:
    """Conversations that are known by their titles, and the projects and files that they end up with."""

    def __init__(self, home):
        self.home = home

    def add(self, title, folder, *files, branch="main", remote=None):
        """The files are edited. A relative one starts at the folder."""
        edits = [Edit(file if file[0] == "/" or file[1] == ":" else f"{folder}/{file}", "a", "b") for file in files]
        if remote:
            return self.home.codex_session(title, *edits, "ok", folder=folder, branch=branch, remote=remote)
        return self.home.claude_session(title, *edits, "ok", folder=folder, branch=branch)

    def repository(self, name, remote=""):
        config = f'[remote "origin"]\n\turl = https://example.com/{remote}\n' if remote else ""
        return self.home.write(f"{name}/.git/config", config).parents[1]

    def worktree(self, main, path):
        """What `git worktree add` writes."""
        entry = self.home.write(main / ".git/worktrees" / path.name / "commondir", "../..").parent
        self.home.write(entry / "gitdir", f"{self.home.write(path / '.git', f'gitdir: {entry}')}\n")
        return path

    def titles(self, *flags):
        return sorted(chat["title"] for chat in self.home.conversations(*flags))

    def projects(self):
        return {row["name"]: row["conversations"] for row in self.home.json("stats")["projects"]}


@pytest.fixture
def places(home):
    return Places(home)
