"""For the tests of `resume --restore` and `resume --in`."""

import json
import uuid
from pathlib import Path

from support.transcripts import Compaction, Edit, Run, Thinking, claude_records, codex_records

WORK = (
    "Why do webhooks repeat?",
    Thinking("Perhaps retries."),
    Run("pytest | tail", "FAILED test_hook.py::test_once"),
    Edit("hook.py", "send()", "send(key)"),
    "There was no idempotency key.",
    Compaction("A key was added."),
    "yes",
    "Done.",
)


class App:
    """Plays Claude Code or Codex, by writing records."""

    def __init__(self, home, name):
        self.home, self.name, self.folder = home, name, home.path / "shop"
        self.folder.mkdir(exist_ok=True)

    def archived(self, *steps, deleted=True, **details):
        """Write and archive a conversation, and return its id."""
        write = self.home.claude_session if self.name == "claude-code" else self.home.codex_session
        self.path = write(*(steps or WORK), **{"folder": self.folder} | details)
        found = self.home.json("show", self.path.stem[-36:])
        if deleted:
            self.path.unlink()
        return found["id"]

    def go_on(self, written, *steps, start="2031-01-01T10:00:00Z"):
        """Append turns to a transcript that `resume` wrote."""
        make = claude_records if self.name == "claude-code" else codex_records
        records = [
            each for each in make(steps, str(uuid.uuid4()), str(self.folder), start) if each["type"] != "session_meta"
        ]
        with open(written["path"], "a", encoding="utf-8") as file:
            file.writelines(json.dumps(each | {"sessionId": written["session_id"]}) + "\n" for each in records)

    def go_back(self, written, prompt, *steps):
        """Rewind a written transcript to before its last prompt, which is `prompt`, and go on."""
        path = Path(written["path"])
        records = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
        if self.name == "codex":
            records.append({"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}})
            records += list(codex_records(steps, "", "", "2031-01-01T10:00:00Z"))[1:]
        else:
            [parent] = (each["parentUuid"] for each in records if each.get("message", {}).get("content") == prompt)
            first, *rest = claude_records(steps, str(uuid.uuid4()), str(self.folder), "2031-01-01T10:00:00Z")
            records += [each | {"sessionId": written["session_id"]} for each in (first | {"parentUuid": parent}, *rest)]
        path.write_text("".join(json.dumps(each) + "\n" for each in records), "utf-8")

    def build_on(self, rollout, base_id):
        """Make a Codex rollout depend on another, as after a fork or a revert."""
        first, *lines = rollout.read_text("utf-8").splitlines(keepends=True)
        header = json.loads(first)
        header["payload"]["history_base"] = {"thread_id": base_id, "end_ordinal_exclusive": 99}
        rollout.write_text(json.dumps(header) + "\n" + "".join(lines), "utf-8")


def everything(home, name):
    return home.json("show", name, "--all", "--raw")


def texts(home, name, *flags):
    return [message["text"] for message in home.messages(name, *flags)]


def content(written):
    return Path(written["path"]).read_text("utf-8")
