"""What a sync stores while the apps that keep history in databases go on changing them."""

import shutil
import sqlite3
from contextlib import closing

from support.databases import CHAT, OTHER, Antigravity, CursorCli, CursorEditor, OpenCode, cursor_transcript


def texts(home, name, *flags):
    return [message["text"] for message in home.messages(name, *flags)]


def test_a_cursor_chat_stays_one_as_it_reaches_a_second_store_and_leaves_it(home):
    cursor_transcript(home, "Why?", "Because")
    cursor_transcript(home, "How?", "So", name=f"{OTHER}.jsonl")
    home.run("sync")
    editor, cli = CursorEditor(home), CursorCli(home, OTHER)
    editor.chat(CHAT, "Why?", "Because", "And?", "That too", name="Reasons")
    cli.root(*cli.messages("How?", "So", "And?", "That too"))
    expected = [("cursor", 4), ("cursor-cli", 4)]
    assert sorted((chat["source"], chat["message_count"]) for chat in home.conversations()) == expected
    editor.path.unlink()
    shutil.rmtree(cli.path.parent)
    assert sorted((chat["source"], chat["message_count"]) for chat in home.conversations()) == expected
    assert texts(home, "Reasons", "--all") == ["Why?", "Because", "And?", "That too"]


def test_a_rewind_in_antigravity_shortens_the_dialogue_and_loses_nothing(home):
    store = Antigravity(home).say("Why?", "Because", "Use Redis", "Done")
    home.run("sync")
    store.run("DELETE FROM steps WHERE idx >= 2")
    assert texts(home, CHAT) == ["Why?", "Because"]
    assert "Use Redis" in texts(home, CHAT, "--all")


def test_importing_an_old_copy_of_a_database_changes_nothing(home):
    store, old = Antigravity(home).say("Why?", "Because"), home.path / "old" / f"{CHAT}.db"
    old.parent.mkdir()
    shutil.copy(store.path, old)
    store.say("And?", "That too")
    home.run("sync")
    home.run("import", old)
    assert [chat["message_count"] for chat in home.conversations()] == [4]


def test_a_sync_updates_only_the_session_that_changed_and_reports_a_damaged_one(home):
    store = OpenCode(home)
    for name in "abc":
        store.session(name, f"Why {name}?", "Because")
    assert home.json("sync")["added"] == 3
    store.session("a", "Why a?", "Because", "And?")
    store.run("UPDATE part SET data = '{\"type', time_updated = time_updated + 1 WHERE id = 'pb1'")
    report = home.json("sync")
    assert (report["updated"], [problem["path"] for problem in report["problems"]]) == (1, [str(store.path)])
    assert texts(home, "Why b?") == ["Why b?", "Because"]


def test_a_store_that_was_locked_is_read_by_the_next_sync(home, monkeypatch):
    monkeypatch.setattr("chronicle.sources.kit.sqlite._MAX_WAIT_SECONDS", 0.1)
    store = Antigravity(home).say("Why?", "Because")
    with closing(sqlite3.connect(store.path, isolation_level=None)) as app:
        app.executescript("PRAGMA synchronous = OFF; BEGIN EXCLUSIVE; DELETE FROM steps")
        assert "locked" in home.json("sync")["problems"][0]["reason"]
    report = home.json("sync")
    assert (report["added"], report["problems"]) == (1, [])
