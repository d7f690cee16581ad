"""The events that follow a command, as each client sends them."""

import json
import re
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chronicle import settings
from chronicle.api.context import Context, Viewer
from chronicle.api.failures import has_failed
from chronicle.api.reminders import remind
from chronicle.hooks.events import parse
from support.damage import sql
from support.machines import wait_until
from support.transcripts import Run

pytestmark = pytest.mark.process(commands=["hook"])

SHOP = "/home/dev/shop"
ERROR = "Traceback (most recent call last):\n  File \"app.py\", line 2\nModuleNotFoundError: No module named 'quorbalt'"
FIXED = "Run it", Run("python app.py", ERROR, True), Run("pip install quorbalt", "Done"), Run("python app.py", "Up")


def claude(command, output, status):
    common = {"session_id": "now", "cwd": SHOP, "tool_name": "Bash", "tool_input": {"command": command}}
    if status:
        return common | {"hook_event_name": "PostToolUseFailure", "error": f"Exit code {status}\n{output}"}
    return common | {"hook_event_name": "PostToolUse", "tool_response": {"stdout": output, "stderr": ""}}


def codex(command, output, _status):
    return claude(command, "", 0) | {"tool_response": output}


def gemini(command, output, status):
    ending = f"\nExit Code: {status}" if status else ""
    content = f"<untrusted_context>\nOutput: {output}{ending}\nProcess Group PGID: 7\n</untrusted_context>"
    own = {"hook_event_name": "AfterTool", "tool_name": "run_shell_command", "tool_response": {"llmContent": content}}
    return claude(command, "", 0) | own


def cursor(command, output, status):
    common = {"conversation_id": "now", "workspace_roots": [SHOP], "tool_name": "Shell"}
    result = json.dumps({"exitCode": status, "stdout": output})
    return common | {"hook_event_name": "postToolUse", "tool_input": {"command": command}, "tool_output": result}


def cursor_failure(command, output, status):
    failure = {"hook_event_name": "postToolUseFailure", "error_message": output, "failure_type": "error"}
    return cursor(command, "" if status else output, 0) | (failure if status else {})


def copilot(command, output, status):
    result = {"resultType": "success", "textResultForLlm": f"{output}\n<shellId: 0 completed with exit code {status}>"}
    arguments = json.dumps({"command": command})
    return {"sessionId": "now", "cwd": SHOP, "toolName": "bash", "toolArgs": arguments, "toolResult": result}


CLIENTS = [claude, codex, gemini, cursor, cursor_failure, copilot]


def hook(home, event, env=None):
    done = home.attempt("hook", stdin=json.dumps(event), env=env)
    assert done.returncode == 0
    return done


def counts_as_failure(fields):
    event = parse(json.dumps(fields).encode())
    return bool(event) and has_failed(event.command, event.outcome, event.output)


@pytest.mark.parametrize("client", CLIENTS)
def test_each_client_gets_the_fix_once_in_its_own_shape(home, client):
    home.claude_session(*FIXED)
    home.run("sync")
    event = client("python app.py", ERROR, 1)
    printed = hook(home, event).stdout
    reply = json.loads(printed)
    if client in (claude, codex, gemini):
        reply = reply["hookSpecificOutput"]
        assert reply.pop("hookEventName") == event["hook_event_name"]
    [(key, text)] = reply.items()
    assert key == ("additional_context" if client in (cursor, cursor_failure) else "additionalContext")
    assert ("ran: pip install quorbalt" in text, len(printed) < 1000) == (True, True)
    assert hook(home, event).stdout == ""


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize(
    ("command", "output", "status", "failed"),
    [
        ("python app.py", ERROR, 1, True),
        ("python app.py 2>&1 | tail -5", ERROR, 0, True),
        ("python app.py || true", ERROR, 0, True),
        ("go vet ./... 2>&1 | head", "cart.go:3:9: undefined: total", 0, True),
        ("gh pr diff --stat 2>&1 | head", "unknown flag: --stat", 0, True),
        ("gh pr diff --stat", "unknown flag: --stat", 1, True),
        ("./serve", "Port 8080 is already in use", 1, True),
        ("python app.py", "Up", 0, False),
        ("cat app.log", ERROR, 0, False),
        ("grep -r Error . | head", ERROR, 0, False),
        ("pytest | tail", "ERROR:root:retrying\n3 passed", 0, False),
        ("test -f a", "", 1, False),
    ],
)
def test_a_failure_is_told_from_a_success(client, command, output, status, failed):
    assert counts_as_failure(client(command, output, status)) == failed


@pytest.mark.parametrize(
    "fields", [{"is_interrupt": True}, {"failure_type": "permission_denied"}, {"tool_name": "WebFetch"}]
)
def test_a_stopped_command_or_another_tool_is_no_failure(fields):
    assert not counts_as_failure(claude("python app.py", ERROR, 1) | fields)


_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=20) | st.sampled_from(["{", "{}", ERROR, "\ud83d"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["command", "stdout", "llmContent"]), inner)
    ),
    max_leaves=4,
)


@given(st.sampled_from(CLIENTS), st.data())
def test_a_field_of_any_other_shape_is_no_crash(client, data):
    fields = client("python app.py | tail", ERROR, 0)
    fields[data.draw(st.sampled_from(sorted(fields)))] = data.draw(_VALUES)
    assert counts_as_failure(fields) in (True, False)


def test_after_a_success_nothing_slow_is_imported(home):
    done = hook(home, claude("pytest | tail", "3 passed", 0), {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "chronicle.hooks.events" in done.stderr
    assert not re.search(r"\| +(click|msgspec|typing|sqlite3|pathlib)\b", done.stderr)


def test_a_lookup_traces_nothing_itself(home):
    home.claude_session(*FIXED)
    home.run("sync")
    done = hook(home, claude("python app.py", ERROR, 1), {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "pip install" in done.stdout
    assert not re.search(r"\| +(click|subprocess|chronicle\.recall\.tracing)\b", done.stderr)


def test_a_lookup_does_not_wait_for_a_writer(home):
    home.claude_session(*FIXED)
    home.run("sync")
    with closing(sqlite3.connect(home.base / "chronicle.db", isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert "pip install" in hook(home, claude("python app.py", ERROR, 1)).stdout


def test_a_lookup_gives_up_on_a_locked_archive(home):
    home.run("sync")
    with closing(sqlite3.connect(home.base / "chronicle.db", isolation_level=None)) as writer:
        writer.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        assert "is locked" in hook(home, claude("python app.py", ERROR, 1)).stderr


def test_a_failure_makes_no_archive(home):
    assert (hook(home, claude("python app.py", ERROR, 1)).stdout, home.base.exists()) == ("", False)


def test_a_fix_is_known_once_its_conversation_has_ended(home):
    hook(home, {"hook_event_name": "SessionEnd", "transcript_path": str(home.claude_session(*FIXED))})
    wait_until(lambda: remind(Context(settings.load(), Viewer("agent", SHOP)), "python app.py", ERROR))


def test_what_a_private_folder_covers_is_worked_out_before_a_lookup_needs_it(home):
    def is_recorded():
        return sql(home, "SELECT max(id) FROM blocks") == sql(
            home, "SELECT value FROM meta WHERE key = 'reached_through'"
        )

    home.claude_session("One", "Two")
    home.run("sync")
    home.run("private", home.path / "secret")
    assert is_recorded()
    hook(home, {"hook_event_name": "SessionEnd", "transcript_path": str(home.claude_session(*FIXED))})
    wait_until(lambda: len(home.conversations("--no-sync")) == 2 and is_recorded())


def test_a_fix_is_known_after_a_sync_that_traced_nothing(home):
    home.claude_session(*FIXED)
    home.run("list")
    wait_until(lambda: "pip install" in hook(home, claude("python app.py", ERROR, 1)).stdout)


def test_copilots_unnamed_events_are_known_by_their_keys():
    moments = [parse(json.dumps({"sessionId": "a", key: "x"}).encode()).moment for key in ("source", "reason")]
    assert moments == ["start", "end"]
