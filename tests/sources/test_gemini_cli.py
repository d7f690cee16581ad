import hashlib

import pytest

from support.parsing import as_lines, dialogue, parse_found, texts, tools

HEADER = {"sessionId": "s1", "projectHash": hashlib.sha256(b"/home/dev/shop").hexdigest()}
TICK = {"$set": {"lastUpdated": "2026-03-20T10:00:00Z"}}
CANNED = "Got it. Thanks for the additional context!"


def user(key, text):
    return {"id": key, "type": "user", "content": [{"text": text}]}


def reply(key, text, **more):
    return {"id": key, "type": "gemini", "content": text, **more}


def call(name, arguments, output, status="success"):
    result = [{"functionResponse": {"id": "c1", "response": {"output": output}}}]
    return {"id": "c1", "name": name, "args": arguments, "status": status, "result": result}


def session(home, *records):
    home.write(".gemini/tmp/shop/chats/session-1.jsonl", as_lines(HEADER, *records))
    return parse_found("gemini-cli")


TURNS = [user("1", "Why?"), reply("2", "A race."), user("3", "Fix it."), reply("4", "Locked."), TICK]
COMPRESSED = [user("5", "<state_snapshot>A race</state_snapshot>"), reply("6", CANNED)]
COPIES = [user("7", "Fix it."), reply("8", "Locked.")]
COMPRESSIONS = {
    "lines": [*COMPRESSED, *COPIES, {"$patch": {"removeIds": ["1", "2", "3", "4"]}}],
    "snapshot": [{"$set": {"messages": COMPRESSED + COPIES}}],
}


@pytest.mark.parametrize("form", COMPRESSIONS)
def test_compression_neither_loses_nor_duplicates_a_turn(home, form):
    chat = session(home, *TURNS, *COMPRESSIONS[form], user("9", "Fix it."), TICK).only
    assert dialogue(chat) == ["Why?", "A race.", "Fix it.", "Locked.", "Fix it."]
    assert texts(chat, "summary") == ["<state_snapshot>A race</state_snapshot>"]


def test_a_compression_that_is_half_written_duplicates_nothing(home):
    assert dialogue(session(home, *TURNS, *COMPRESSED, *COPIES).only) == ["Why?", "A race.", "Fix it.", "Locked."]


def test_a_context_rebuilt_under_new_ids_duplicates_nothing(home):
    chat = session(home, *TURNS, *COPIES, {"$patch": {"removeIds": ["3", "4"]}}).only
    assert dialogue(chat) == ["Why?", "A race.", "Fix it.", "Locked."]


def test_a_snapshot_adds_new_turns_and_changes_no_known_one(home):
    chat = session(home, *TURNS, {"$set": {"messages": [reply("4", "Masked."), user("5", "Thanks.")]}}).only
    assert dialogue(chat) == ["Why?", "A race.", "Fix it.", "Locked.", "Thanks."]


@pytest.mark.parametrize(("before", "target"), [([], "3"), *((records, "7") for records in COMPRESSIONS.values())])
def test_a_rewind_sets_turns_aside_even_when_it_names_their_copies(home, before, target):
    chat = session(home, *TURNS, *before, {"$rewindTo": target}, user("9", "Leave it.")).only
    assert dialogue(chat) == ["Why?", "A race.", "Leave it."]
    assert texts(chat, aside="branch") == ["Fix it.", "Locked."]


def test_the_archive_follows_a_rewind_and_ignores_an_older_copy(home, chronicle):
    session(home, *TURNS)
    chronicle("sync")
    rewound = [*TURNS, {"$rewindTo": "3"}]
    session(home, *rewound)
    assert [message["text"] for message in home.messages("s1")] == ["Why?", "A race."]
    session(home, *rewound, user("9", "Leave it."))
    chronicle("sync")
    chronicle("import", home.write("backup.jsonl", as_lines(HEADER, *rewound)))
    assert [message["text"] for message in home.messages("s1")] == ["Why?", "A race.", "Leave it."]


def test_a_prompt_loses_what_the_app_added_and_keeps_what_was_typed(home):
    attached = user("1", "Read @a.py\n--- Content from referenced files ---\nx = 1")
    hooked = user("2", "What is <state_snapshot> or <hook_context> for?")
    hooked["content"].append({"text": "<hook_context>Rule</hook_context>"})
    assert dialogue(session(home, attached, hooked).only) == ["Read @a.py", hooked["content"][0]["text"]]


@pytest.mark.parametrize(
    ("output", "outcome", "text"),
    [
        ("Output: exit code 7 is only text\nProcess Group PGID: 9", "ok", "exit code 7 is only text"),
        ("Output: no such file\nExit Code: 2\nProcess Group PGID: 9", "failed", "no such file\nExit Code: 2"),
        ("Output: slow\nSignal: 9\nProcess Group PGID: 9", "failed", "slow\nSignal: 9"),
        ("Command: make\nDirectory: (root)\nOutput: done\nError: (none)\nExit Code: 0\nSignal: (none)", "ok", "done"),
        ("Command is running in background.", "unknown", "Command is running in background."),
    ],
)
def test_a_commands_outcome_comes_from_its_exit_code_alone(home, output, outcome, text):
    chat = session(home, reply("1", "", toolCalls=[call("run_shell_command", {"command": "make"}, output)])).only
    assert [(tool.command, tool.outcome) for tool in tools(chat)] == [("make", outcome)]
    assert texts(chat, "tool_result") == [text]


def test_a_resumed_json_session_is_read_once_and_leftovers_not_at_all(home):
    for name in ("session-1.json", "session-2.tmp-41.jsonl", "session-3.jsonl.unreadable-7"):
        home.write(f".gemini/tmp/shop/chats/{name}", HEADER | {"messages": TURNS[:2]})
    assert len(dialogue(session(home, *TURNS).only)) == 4


def test_a_hashed_folder_is_found_among_known_paths(home):
    assert session(home, *TURNS).only.folder == ""
    edit = call("replace", {"file_path": "/home/dev/shop/src/cart.py"}, "Done")
    assert session(home, reply("1", "", toolCalls=[edit])).only.folder == "/home/dev/shop"
    home.write(".gemini/projects.json", {"projects": {"/home/dev/other": "other", "/home/dev/shop": "shop-1"}})
    assert session(home, *TURNS).only.folder == "/home/dev/shop"


def test_a_session_in_which_nothing_was_asked_is_not_a_problem(home):
    unused = session(home, user("1", "<session_context>Files</session_context>"), {"id": "2", "type": "info"}, TICK)
    assert unused.conversations == unused.problems == []


def test_gemini_cli_home_replaces_the_home_folder(home, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(home.path / "elsewhere"))
    home.write("elsewhere/.gemini/tmp/tmp/chats/session-1.jsonl", as_lines(HEADER, *TURNS))
    assert parse_found("gemini-cli").only.external_id == "s1"
