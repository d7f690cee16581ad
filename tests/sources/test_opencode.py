import shutil

import pytest

from chronicle.sources import kilo_code
from chronicle.sources.opencode import SOURCE
from support.cases import CASES, lay_out
from support.databases import START, OpenCode
from support.parsing import asides, dialogue, only_conversation, parse_installed, parse_items, tools

LATER = START * 1000 + 5000


def etags():
    return {item.part: item.etag for item in SOURCE.find(SOURCE.folders())}


@pytest.mark.parametrize("padding", [0, 17 << 20], ids=["small", "large"])
def test_a_change_to_a_part_or_a_subagent_is_noticed_though_the_session_lags(home, padding):
    store = OpenCode(home)
    store.run(f"CREATE TABLE event AS SELECT zeroblob({padding})")
    for name in "abcdefghijkl":
        store.session(name, "Why?", "Because")
    before = etags()
    store.run("UPDATE part SET time_updated = ? WHERE id = 'pa1'", LATER)
    store.session("z", "Look around", parent="k")
    store.run("DELETE FROM part WHERE id = 'pl1'")
    assert dict(etags().items() - before.items()).keys() == {"a", "k", "l"}


def test_an_undo_sets_the_later_messages_aside(home):
    store = OpenCode(home)
    store.session("s", "Why?", "Because", "Use Redis", "Done")
    store.run("UPDATE session SET revert = ?", {"messageID": "s2"})
    chat = only_conversation(SOURCE)
    assert (dialogue(chat), asides(chat, "branch"), chat.rewound) == (
        ["Why?", "Because"],
        ["Use Redis", "Done"],
        True,
    )


def test_subagents_at_any_depth_belong_to_their_session_and_an_orphan_is_a_conversation(home):
    store = OpenCode(home)
    for name, parent in (("a", None), ("b", "a"), ("c", "b"), ("d", "gone")):
        store.session(name, f"from {name}", parent=parent)
    chats, _ = parse_installed(SOURCE)
    assert {chat.external_id: asides(chat, "subagent") for chat in chats} == {"a": ["from b", "from c"], "d": []}


def test_each_session_is_read_from_the_newest_generation_that_has_it(home):
    lay_out(CASES / "opencode-json-storage/home", home.path)
    store = OpenCode(home)
    store.session("ses_4fd01a", "From the database")
    store.session("upgraded", "Frozen", "Frozen")
    store.put("session_message", "m1", "upgraded", "user", 1, LATER, LATER, {"text": "Current"})
    store.put("session_message", "m2", "ses_4fd01a", "model-switched", 1, LATER, LATER, {})
    chats, _ = parse_installed(SOURCE)
    assert sorted(map(dialogue, chats)) == [["Current"], ["From the database"]]


def test_a_command_that_the_user_ran_has_its_outcome(home):
    store = OpenCode(home)
    store.session("s")
    store.put("session_message", "m", "s", "shell", 1, LATER, LATER, {"command": "make", "exit": 2, "output": "no"})
    (tool,) = tools(only_conversation(SOURCE))
    assert (tool.command, tool.outcome) == ("make", "failed")


@pytest.mark.parametrize(
    ("stored", "typed"),
    [('"Fix the \\"cart\\" in C:\\shop"', 'Fix the "cart" in C:\\shop'), ('"a b" or "c d"',) * 2, ('"cart"',) * 2],
)
def test_only_the_quotes_that_opencode_run_adds_are_removed(home, stored, typed):
    OpenCode(home).session("s", stored, title="New session - 2026-09-21T14:13:20.000Z")
    chat = only_conversation(SOURCE)
    assert (dialogue(chat), chat.title) == ([typed], "")


def test_other_channels_and_a_named_database_are_found(home, monkeypatch):
    OpenCode(home, "opencode/opencode-beta.db").session("a", "Why?")
    named = OpenCode(home, "elsewhere/history.sqlite")
    named.session("b", "How?")
    monkeypatch.setenv("OPENCODE_DB", str(named.path))
    assert etags().keys() == {"a", "b"}


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE part SET data = replace(data, 'text', 'prose')",
        "UPDATE message SET data = replace(data, 'role', 'speaker')",
        "ALTER TABLE session RENAME TO session_v9",
        "ALTER TABLE part RENAME data TO payload",
    ],
)
def test_a_changed_format_is_reported_on_sync_and_import(home, change):
    store = OpenCode(home)
    store.session("s", "Why?", "Because")
    store.run(change)
    chats, problems = parse_installed(SOURCE)
    assert (chats, len(problems)) == ([], 1)
    items = SOURCE.detect(store.path)
    assert items is None or parse_items(SOURCE, items) == ([], problems)


def test_a_renamed_database_of_kilo_code_is_recognised_by_its_version(home):
    store = OpenCode(home, "kilo/kilo.db")
    store.session("s", "Why?", version="7.2.1")
    copy = home.path / "history"
    shutil.copy(store.path, copy)
    (chat,), _ = parse_items(kilo_code.SOURCE, kilo_code.SOURCE.detect(copy))
    assert (chat.source, SOURCE.detect(copy)) == ("kilo-code", None)
