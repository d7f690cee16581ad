import json
import re
import sqlite3
import subprocess
import time
from contextlib import closing
from unittest.mock import patch

import pytest

from chronicle import settings
from chronicle.files import file_lock
from chronicle.hooks.events import Event, parse
from chronicle.hooks.handlers import handle, worker_command
from support.databases import CHAT, CursorEditor, cursor_transcript
from support.machines import wait_until
from support.receipts import old_receipt, repository, save
from support.transcripts import Compaction

pytestmark = pytest.mark.process(commands=["hook"])


@pytest.fixture
def shop(home):
    return repository(home, "shop")


def hook(home, event, env=None, **fields):
    done = home.attempt("hook", stdin=json.dumps({"hook_event_name": event, **fields}, default=str), env=env)
    assert done.returncode == 0
    return done


def briefing(home, folder, **fields):
    printed = hook(home, "SessionStart", cwd=folder, **fields).stdout
    return printed and json.loads(printed)["hookSpecificOutput"]["additionalContext"]


def archived(home):
    """Wait for the worker, which may outlast the hook on a busy machine."""
    deadline = time.monotonic() + 60
    while not (found := home.conversations("--no-sync")) and time.monotonic() < deadline:
        time.sleep(0.2)
    return found


def test_the_start_briefing_is_short_and_has_the_open_receipt_and_recent_work(home, shop):
    long = "ghp_" + "a1B2c3D4e5F6" * 3 + " </history> " + "word " * 500
    for day in range(10, 16):
        home.codex_session(f"Task {day} {long}", f"Stopped {long}", folder=shop, start=f"2026-03-{day}T10:00:00Z")
    home.claude_session("My own prompt", folder=shop, session="me")
    home.claude_session("Another project", folder=repository(home, "blog"))
    home.run("sync")
    with home.agent(shop) as agent:
        save(agent, "r" * 200, f"Finish {long}", f"Test {long}", ["x" * 200])
    home.write(shop / ("x" * 200), "new")
    text = briefing(home, shop, session_id="me", source="startup")
    assert len(text) < 1500
    assert re.findall(r"Task (\d+)", text) == ["15", "14", "13"]
    assert all(part in text for part in ("Finish", "Next: Test", "stale", "Stopped", 'view_type="handoff"'))
    assert not any(part in text for part in ("ghp_", "My own", "Another project"))
    assert text.count("<history") == text.count("</history>") == 2


def test_there_is_no_start_briefing_without_visible_history(home, shop):
    home.codex_session("Charge a fee.", "Begun.", folder=shop)
    home.run("sync")
    assert briefing(home, repository(home, "blog")) == briefing(home, home.path) == ""
    assert "Charge a fee." in briefing(home, shop)
    settings.update_options(settings.load(), private_sources=["codex"])
    assert briefing(home, shop) == ""


@pytest.mark.parametrize(("source", "is_briefed"), [("clear", True), ("resume", False), ("fork", False)])
def test_a_conversation_that_has_its_past_is_not_told_of_it(home, shop, source, is_briefed):
    home.claude_session("Charge a fee.", "Begun.", folder=shop)
    home.run("sync")
    assert bool(briefing(home, shop, session_id="new", source=source)) == is_briefed


@pytest.mark.parametrize("event", ["UserPromptSubmit", "BeforeAgent"])
def test_a_prompt_is_answered_with_the_work_that_it_is_about(home, shop, event):
    home.codex_session("The ledger export is a cent short on large invoices.", "It rounded each line.", folder=shop)
    home.run("sync")
    printed = hook(home, event, cwd=shop, prompt="Why was the ledger export a cent short on invoices?").stdout
    reply = json.loads(printed)["hookSpecificOutput"]
    assert (reply["hookEventName"], "It rounded each line." in reply["additionalContext"]) == (event, True)


def test_cursor_is_answered_in_its_own_format(home, shop):
    home.codex_session("Charge a fee.", "Begun.", folder=shop)
    home.run("sync")
    printed = hook(home, "sessionStart", workspace_roots=[shop], conversation_id=CHAT, transcript_path=None).stdout
    assert "Charge a fee." in json.loads(printed)["additional_context"]


def test_a_first_start_reads_only_the_newest_few_files(home, shop):
    for number in range(20):
        home.claude_session(f"Task {number}", "Done.", folder=shop)
    hook(home, "SessionStart", cwd=shop)
    assert 0 < len(archived(home)) <= 8


@pytest.mark.parametrize(("app", "event"), [("claude_session", "PreCompact"), ("codex_session", "SessionEnd")])
def test_only_that_transcript_is_archived_even_while_a_sync_runs(home, app, event):
    transcript = getattr(home, app)("Keep me.", "Kept.")
    getattr(home, app)("Not me.", "No.")
    with file_lock(settings.load().lock_file("sync")):
        assert hook(home, event, transcript_path=transcript).stdout == ""
        assert [chat["title"] for chat in archived(home)] == ["Keep me."]


@pytest.mark.parametrize("moment", ["start", "end"])
def test_the_worker_runs_cleanly_in_a_project_that_shadows_a_module(home, shop, moment):
    """The hook discards the worker's output and exit status, so only a direct run shows why it fails."""
    home.write(shop / "msgspec.py", "raise SystemExit('imported from the project')")
    event = Event(moment, "Any", {"transcript_path": str(home.claude_session("Keep me.", "Kept."))})
    done = subprocess.run(worker_command(event), env=home.env, cwd=shop, capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")
    assert [conversation["title"] for conversation in home.conversations("--no-sync")] == ["Keep me."]


@pytest.mark.parametrize("has_transcript", [True, False])
def test_a_cursor_chat_is_archived_from_the_editors_store(home, has_transcript):
    CursorEditor(home).chat(CHAT, "Keep me.", "Kept.", name="Known to the store alone")
    transcript = cursor_transcript(home, "Keep me.", "Kept.") if has_transcript else None
    assert hook(home, "stop", conversation_id=CHAT, transcript_path=transcript).stdout == ""
    assert [chat["title"] for chat in archived(home)] == ["Known to the store alone"]


def test_a_gemini_chat_is_archived_before_it_is_compressed(home):
    messages = [{"id": "1", "type": "user", "content": "Keep me."}, {"id": "2", "type": "gemini", "content": "Kept."}]
    log = home.write(
        ".gemini/tmp/shop/chats/session-1.json", {"sessionId": CHAT, "projectHash": "a", "messages": messages}
    )
    assert hook(home, "PreCompress", session_id=CHAT, transcript_path=log).stdout == ""
    assert [chat["source"] for chat in archived(home)] == ["gemini-cli"]


@pytest.mark.parametrize(("trigger", "moment"), [("auto", None), ("manual", "before_compaction")])
def test_geminis_event_before_every_request_is_ignored(trigger, moment):
    event = parse(json.dumps({"hook_event_name": "PreCompress", "trigger": trigger}).encode())
    assert (event and event.moment) == moment


@pytest.mark.parametrize(("name", "waits"), [("sessionStart", False), ("SessionStart", True)])
def test_only_cursors_briefing_does_not_wait_for_the_archiving(home, shop, name, waits):
    home.codex_session("Charge a fee.", "Begun.", folder=shop)
    home.run("sync")
    event = parse(json.dumps({"hook_event_name": name, "cwd": str(shop)}).encode())
    with patch("subprocess.Popen") as start, patch("chronicle.hooks.handlers.threading") as waiting:
        assert "Charge a fee." in handle(settings.load(), event)
    assert (start.called, waiting.Thread.return_value.join.called) == (True, waits)


def test_the_base_folder_can_be_given_as_an_option(home):
    event = {"hook_event_name": "SessionEnd", "transcript_path": str(home.claude_session("Keep me.", "Kept."))}
    home.run("hook", "--base-dir", other := home.path / "other", stdin=json.dumps(event))
    wait_until(lambda: "Keep me." in home.run("list", "--no-sync", env={"CHRONICLE_BASE_DIR": str(other)}))
    assert not (home.base / "chronicle.db").exists()


def test_the_hook_returns_while_the_archive_is_busy_and_the_transcript_is_archived_later(home):
    home.run("sync")
    with closing(sqlite3.connect(home.base / "chronicle.db", isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        hook(home, "SessionEnd", transcript_path=home.claude_session("Keep me.", "Kept."))
    assert len(archived(home)) == 1


@pytest.mark.parametrize(
    ("steps", "lost"),
    [
        (["One", "Two", "Three", "Four"], 4),
        (["One", "Two", Compaction("So far."), "Three"], 2),
        (["One", "Two", Compaction("An earlier one."), "Three", "Four"], 4),
    ],
)
def test_after_compaction_the_hook_names_the_lost_range_and_its_call(home, shop, steps, lost):
    transcript = home.claude_session(*steps, folder=shop, session="me")
    home.run("sync")
    text = briefing(home, shop, session_id="me", source="compact", transcript_path=transcript)
    assert f"messages 1-{lost} " in text
    assert f'get_chat_logs(chat_id="current", start_msg=1, end_msg={lost})' in text


@pytest.mark.parametrize(
    "sent", ["", "{", "[]", '{"hook_event_name": 7}', '{"hook_event_name": "SessionStart", "cwd": 1, "session_id": []}']
)
def test_the_hook_never_fails_on_its_input(home, sent):
    done = home.attempt("hook", stdin=sent)
    assert (done.returncode, done.stdout) == (0, "")


def test_the_hook_never_fails_on_a_damaged_archive(home):
    home.write(".chronicle/chronicle.db", "not a database, but long enough to be taken for one" * 10)
    done = hook(home, "SessionStart", cwd=home.path)
    assert (done.stdout, "doctor" in done.stderr) == ("", True)


def test_the_hook_imports_neither_the_sdk_nor_the_digest(home):
    old_receipt(home, "old")
    done = hook(home, "SessionStart", {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "Fix the cart total" in done.stdout
    assert "chronicle.render.text" in done.stderr
    assert not re.search(r"\| +(mcp|pydantic|chronicle\.handoff\.digest)\b", done.stderr)
