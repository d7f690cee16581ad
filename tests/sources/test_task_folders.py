"""The task folders of Cline and Roo Code."""

import shutil

import pytest

from chronicle.sources.registry import source
from support.cases import CASES, lay_out
from support.parsing import dialogue, parse_found, parse_imported, texts, tools

START = 1774000800000
CLINE = f".config/Code/User/globalStorage/saoudrizwan.claude-dev/tasks/{START}"
ROO = ".config/Code/User/globalStorage/rooveterinaryinc.roo-cline/tasks"
SAMPLES = [("cline", "cline-task-folder"), ("roo-code", "roo-code-native-tools")]


def rows(*said):
    return [{"ts": START + n * 1000, "type": "say", "say": kind, "text": text} for n, (kind, text) in enumerate(said)]


def exchange(call_id, name, arguments, output):
    return [
        {"role": "assistant", "content": [{"type": "tool_use", "id": call_id, "name": name, "input": arguments}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": output}]},
    ]


@pytest.mark.parametrize(("name", "case"), SAMPLES)
def test_the_api_file_gives_the_same_conversation_when_the_ui_file_is_broken(home, name, case):
    lay_out(CASES / case / "home", home.path)
    whole = parse_found(name).only
    next(home.path.rglob("ui_messages.json")).write_bytes(b'[{"ts": 17')
    (fallback,), (problem,) = (parsed := parse_found(name)).conversations, parsed.problems
    assert (fallback.id, dialogue(fallback), tools(fallback)) == (whole.id, dialogue(whole), tools(whole))
    assert problem.path.endswith("ui_messages.json")


@pytest.mark.parametrize(("name", "case"), SAMPLES)
def test_a_copied_task_is_imported_once_with_its_id_and_folder(home, name, case):
    lay_out(CASES / case / "home", home.path)
    copy = shutil.copytree(next(home.path.rglob("ui_messages.json")).parent, home.path / "backup")
    detected = {path.name: source(name).detect(path) for path in copy.iterdir()}
    assert [file for file, items in detected.items() if items != []] == ["ui_messages.json"]
    imported = parse_imported(name, copy / "ui_messages.json").only
    assert (imported.id, imported.folder) == (parse_found(name).only.id, "/home/dev/ferry")


def test_a_sync_that_catches_a_file_half_written_leaves_no_trace(home, chronicle):
    lay_out(CASES / "cline-task-folder/home", home.path)
    before = home.messages("1758189600000", "--all")
    for path in sorted(home.path.rglob("1758189600000/*.json")):
        whole = path.read_bytes()
        path.write_bytes(whole[:100])
        chronicle("sync")
        path.write_bytes(whole)
    assert home.messages("1758189600000", "--all") == before


def test_calls_stay_in_place_when_the_api_file_has_lost_its_start(home):
    shown = [("text", "Build"), ("command", "makeREQ_APP"), ("command_output", "early"), ("text", "Again.")]
    home.write(f"{CLINE}/ui_messages.json", rows(*shown, ("command", "make"), ("command_output", "short")))
    sent = exchange("1", "execute_command", {"command": "make"}, "Exit code: 2\nlong")
    sent[0]["content"].insert(0, {"type": "text", "text": "Again."})
    home.write(f"{CLINE}/api_conversation_history.json", sent)
    chat = parse_found("cline").only
    assert [message.text for message in chat.messages] == [
        "Build",
        "make",
        "early",
        "Again.",
        "make",
        "Exit code: 2\nlong",
    ]
    assert [tool.outcome for tool in tools(chat)] == ["unknown", "failed"]


def test_tags_in_a_file_that_was_read_are_not_the_users_words(home):
    quiz = exchange("1", "read_file", {"path": "quiz.xml"}, "<answer>42</answer>\n<feedback>Good</feedback>")
    denial = "The user denied this operation and provided the following feedback:\n<feedback>\nNo.\n</feedback>"
    denied = exchange("2", "write_to_file", {"path": "quiz.xml"}, denial)
    home.write(f"{CLINE}/api_conversation_history.json", quiz + denied)
    chat = parse_found("cline").only
    assert (dialogue(chat), [tool.outcome for tool in tools(chat)]) == (["No."], ["ok", "declined"])


def test_a_restored_checkpoint_is_a_rewind(home):
    home.write(f"{CLINE}/ui_messages.json", rows(("text", "Build"), ("deleted_api_reqs", "{}")))
    assert parse_found("cline").only.rewound


def test_a_subtask_belongs_to_its_parent_and_is_a_conversation_without_one(home):
    home.write(f"{ROO}/child/ui_messages.json", rows(("text", "Look."), ("completion_result", "Found it.")))
    home.write(f"{ROO}/child/history_item.json", {"id": "child", "parentTaskId": "parent"})
    assert dialogue(parse_found("roo-code").only) == ["Look.", "Found it."]
    home.write(f"{ROO}/parent/ui_messages.json", [])
    assert dialogue(parse_found("roo-code").only) == ["Look.", "Found it."]
    home.write(f"{ROO}/parent/ui_messages.json", rows(("text", "Delegate.")))
    chat = parse_found("roo-code").conversations[0]
    assert (chat.external_id, texts(chat, aside="subagent")) == ("parent", ["Look.", "Found it."])


def test_roo_codes_store_is_followed_where_its_setting_moves_it(home):
    (home.path / ROO).mkdir(parents=True)
    moved = home.write("moved/tasks/t1/ui_messages.json", rows(("text", "Build"))).parents[2].as_posix()
    setting = '"roo-cline.customStoragePath"'
    home.write(".config/Code/User/settings.json", f'{{\n  // {setting}: "/old",\n  {setting}: "{moved}",\n}}')
    assert parse_found("roo-code").only.external_id == "t1"


@pytest.mark.parametrize("copied_at", [None, START + 1000, START + 60_000])
def test_a_converted_task_is_one_conversation_with_its_whole_history(home, copied_at):
    old = [("text", "Why?"), ("text", "A race."), ("user_feedback", "Fix it."), ("completion_result", "Locked.")]
    home.write(f"{CLINE}/ui_messages.json", rows(*old))
    turns = [
        {"role": "user", "content": "<feedback>Fix it.</feedback>", "ts": copied_at},
        {"role": "assistant", "content": "Locked.", "ts": copied_at},
        {"role": "user", "content": "Warning: this is a legacy conversation.", "ts": copied_at},
        {"role": "user", "content": '<user_input mode="act">Test it.</user_input>', "ts": START + 61_000},
    ]
    stored = {"agent": "lead", "sessionId": str(START), "messages": turns}
    home.write(f".cline/data/sessions/{START}/{START}.messages.json", stored)
    assert dialogue(parse_found("cline").only) == ["Why?", "A race.", "Fix it.", "Locked.", "Test it."]
