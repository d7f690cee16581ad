"""Writing the same steps as Claude Code, Codex or Cursor's editor would record them."""

import json
import shutil
import uuid
from contextlib import contextmanager
from datetime import datetime

from chronicle import settings
from chronicle.api.context import Context, Viewer
from chronicle.archive.reading import open_archive
from chronicle.ingest.sync import sync
from chronicle.model import conversation_id
from support.databases import CursorEditor
from support.transcripts import Assistant, Call, Edit, Run, User

APPS = ("claude-code", "codex", "cursor")
SHOP = "/home/dev/shop"


class History:
    def __init__(self, home, app="claude-code"):
        self.home, self.app, self._day, self._editor = home, app, 0, None

    def add(self, *steps, folder=SHOP, app=None, **details):
        """Record a conversation dated a day after the previous one, and return its id."""
        app, session = app or self.app, details.pop("session", None) or str(uuid.uuid4())
        self._day += 1
        start = f"2026-03-{self._day:02}T10:00:00Z"
        if app == "cursor":
            self._editor = self._editor or CursorEditor(self.home)
            now = int(datetime.fromisoformat(start).timestamp() * 1000)
            bubbles = [bubble | {"createdAt": now + 1000 * at} for at, bubble in enumerate(_bubbles(steps))]
            self._editor.chat(session, *bubbles, workspaceIdentifier={"uri": {"fsPath": str(folder)}})
        else:
            write = self.home.claude_session if app == "claude-code" else self.home.codex_session
            write(*steps, folder=folder, session=session, start=start, **details)
        return conversation_id(app, session)

    def read(self, path):
        """A step that reads a file. Codex has no tool for that, and runs `cat`."""
        if self.app == "codex":
            return Run(f"cat {path}", "text")
        return Call("Read", {"file_path": str(path)}, "text")

    def archive_and_delete(self):
        """Sync, then delete the apps' files, so that only the archive has these conversations."""
        self.home.place_app_folders()
        sync(settings.load())
        for folder in (".claude", ".codex", ".config", "Library", "AppData/Roaming"):
            shutil.rmtree(self.home.path / folder, ignore_errors=True)
        self._editor = None

    @contextmanager
    def archive(self, folder=SHOP, kind="agent", session=""):
        self.archive_and_delete()
        with open_archive(settings.load(), Viewer(kind, str(folder), session)) as opened:
            yield opened

    def context(self, folder=SHOP, kind="agent", session=""):
        self.archive_and_delete()
        return Context(settings.load(), Viewer(kind, str(folder), session))

    def repository(self, name, remote):
        self.home.write(f"{name}/.git/config", f'[remote "origin"]\n\turl = https://git.example.com/{remote}.git\n')
        return self.home.path / name


def _bubbles(steps):
    kind = 2
    for step in steps:
        if isinstance(step, str | User | Assistant):
            kind = 3 - kind if isinstance(step, str) else 1 if isinstance(step, User) else 2
            yield {"type": kind, "text": step if isinstance(step, str) else step.text}
            continue
        match step:
            case Run(command, output, failed):
                name, arguments = "run_terminal_command_v2", {"command": command}
                result, status = {"output": output, "exitCodeV2": int(failed)}, "completed"
            case Edit(path, old, new):
                name, arguments = "search_replace", {"file_path": str(path), "old_string": old, "new_string": new}
                result, status = {}, "completed"
            case Call(name, arguments, output, failed):
                result, status = {"output": output}, "error" if failed else "completed"
        data = {"name": name, "status": status, "params": json.dumps(arguments), "result": json.dumps(result)}
        yield {"toolFormerData": data}


def failed_edit(path, old, new):
    return Call("Edit", {"file_path": str(path), "old_string": old, "new_string": new}, "String not found.", True)
