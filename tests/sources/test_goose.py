"""Goose's ids, old files, compactions, outcomes and tokens."""

import pytest

from chronicle.archive.passages import is_chronicle_call
from support.databases import START, Goose
from support.parsing import as_lines, dialogue, parse_found, parse_imported, texts, tools

OLD_FILE = ".local/share/goose/sessions/20250601_090000.jsonl"
HEADER = {"working_dir": "/home/dev/shop", "description": "Cart", "message_count": 2, "accumulated_input_tokens": 90}
HIDDEN = {"metadata_json": {"userVisible": False}}
ON_SCREEN = {"metadata_json": {"userVisible": True, "agentVisible": False}}
LATER = {"created_at": "2026-09-22 09:00:00"}  # Than the messages, unless they are from the `NEXT_DAY`.
NEXT_DAY = {"created_timestamp": START + 86_400}
UUID = "0b6f3c1e-5d0a-4a53-9c52-7f1f0e6a2d1"  # Without its last digit.


@pytest.fixture
def goose(home):
    return Goose(home)


def said(role, text, **columns):
    return {"role": role, "content": [{"type": "text", "text": text}]} | columns


def step(name, arguments, result):
    call = {"type": "toolRequest", "id": "c1", "toolCall": {"value": {"name": name, "arguments": arguments}}}
    response = {"type": "toolResponse", "id": "c1", "toolResult": {"status": "success"} | result}
    return {"role": "assistant", "content": [call]}, {"role": "user", "content": [response]}


def output(text, **details):
    return {"value": {"content": [{"type": "text", "text": text}]} | details}


def test_an_id_that_is_used_again_is_another_conversation_and_resumes_by_the_apps_id(home, goose):
    goose.session("20260921_1", "Fix the cart")
    home.run("sync")
    goose.run("DELETE FROM messages")
    goose.session("20260921_1", "Write the blog", created_at="2026-09-21 18:00:00")
    newer, _ = home.conversations()
    assert home.json("resume", newer["id"])["command"].endswith("goose session --resume --session-id 20260921_1")


def test_an_old_file_and_its_imported_session_are_one_conversation(home):
    lines = said("user", "Fix it", created=START + 10), said("assistant", "Fixed.", created=START + 20)
    path = home.write(OLD_FILE, as_lines(HEADER, *lines))
    old = parse_found("goose").only
    assert (old.title, old.folder, dialogue(old)) == ("Cart", "/home/dev/shop", ["Fix it", "Fixed."])
    assert parse_imported("goose", path).only == old
    Goose(home).session(path.stem, "Fix it", "Fixed.", "Thanks", accumulated_input_tokens=90)
    new = parse_found("goose").only
    assert (new.external_id, new.messages[:2], new.usage[0].key) == (old.external_id, old.messages, old.usage[0].key)
    assert dialogue(new)[-1] == "Thanks"


@pytest.mark.parametrize(("original", "copy"), [({}, {}), ({}, HIDDEN), (HIDDEN, {})])
def test_the_prompt_that_a_compaction_repeats_counts_once(goose, original, copy):
    at_once = {"created_timestamp": START + 35}
    goose.session(
        "s",
        *("Go on", "Done.", said("user", "Go on", **original)),
        said("user", "The cart was fixed.", **HIDDEN, **at_once),
        said("assistant", "Continue.", **HIDDEN, **at_once),
        said("user", "Go on", **copy, **at_once),
        said("user", "A skill's text", **HIDDEN),
        "Finished.",
    )
    chat = parse_found("goose").only
    assert (dialogue(chat), texts(chat, "summary")) == (
        ["Go on", "Done.", "Go on", "Finished."],
        ["The cart was fixed."],
    )


def test_streamed_pieces_are_one_reply_and_text_for_the_model_is_dropped(goose):
    prompt = said("user", "Why?")
    prompt["content"].append({"type": "text", "text": "Open files", "annotations": {"audience": ["assistant"]}})
    goose.session("s", prompt, *(said("assistant", piece, message_id="m1") for piece in ("Be", "cause.")))
    assert dialogue(parse_found("goose").only) == ["Why?", "Because."]


def test_an_answer_to_an_extensions_question_is_dialogue(goose):
    question = {"actionType": "elicitation", "id": "q", "message": "Which region?"}
    answer = {"actionType": "elicitationResponse", "id": "q", "user_data": {"region": "north"}}
    asked, answered = ({"content": [{"type": "actionRequired", "data": data}]} for data in (question, answer))
    goose.session("s", "Deploy", asked | {"role": "assistant"}, answered | {"role": "user"} | HIDDEN)
    assert dialogue(parse_found("goose").only) == ["Deploy", "Which region?", "region: north"]


@pytest.mark.parametrize(
    ("result", "outcome"),
    [
        (output("exit code 1", structuredContent={"exit_code": 0}), "ok"),
        (output("Command timed out", structuredContent={"timed_out": True}, isError=True), "failed"),
        (output("The user has declined to run this tool. Stop.", isError=True), "declined"),
        ({"status": "error", "error": "-32603: Interrupted by the user to make a correction"}, "unknown"),
        ({"status": "error", "error": "-32603: Tool call denied by policy hook `guard`: no"}, "declined"),
        ({"status": "error", "error": "-32603: -32600: Tool call cancelled by user"}, "declined"),
        (output("Error: Failed to parse arguments: missing field `command`", isError=True), "declined"),
        ({"status": "error", "error": "-32602: Missing the parameter"}, "declined"),
        ({"status": "error", "error": "-32603: request timeout after PT300S"}, "unknown"),
        ({"value": [{"type": "text", "text": "No such file"}]}, "unknown"),
    ],
)
def test_a_commands_outcome(goose, result, outcome):
    goose.session("s", "Build", *step("developer__shell", {"command": "make"}, result))
    assert [(tool.command, tool.outcome) for tool in tools(parse_found("goose").only)] == [("make", outcome)]


@pytest.mark.parametrize(
    ("role", "text"),
    [
        ("assistant", "Yes — what would you like me to do?"),
        ("assistant", "The existing call to developer__shell was interrupted. How would you like to proceed?"),
        ("assistant", "The tool calling loop was interrupted. How would you like to proceed?"),
        ("assistant", "The model returned an empty response. Please resend your message to continue."),
        (
            "assistant",
            "I've reached the maximum number of actions I can do without user input. Would you like me to continue?",
        ),
        ("user", "You MUST call the `final_output` tool now."),
    ],
)
def test_what_the_app_says_in_either_role_is_not_dialogue(goose, role, text):
    goose.session("s", "Build", said(role, text), "Test instead")
    assert dialogue(parse_found("goose").only) == ["Build", "Test instead"]


@pytest.mark.parametrize("file", ["--- Resource: file:///a.py ---\nx = 1\n---\n", "\n\n# /a.py\n```\nx = 1\n```"])
def test_a_file_that_an_editor_attached_is_no_part_of_the_prompt(goose, file):
    goose.session("s", {"role": "user", "content": [{"type": "text", "text": text} for text in ("Explain", file)]})
    assert dialogue(parse_found("goose").only) == ["Explain"]


def test_a_row_whose_time_is_in_milliseconds_keeps_its_place(goose):
    goose.session("s", said("user", "Why?", created_timestamp=START * 1000), "Because.")
    assert dialogue(parse_found("goose").only) == ["Why?", "Because."]


def test_output_that_is_also_given_for_the_screen_counts_once(goose):
    parts = [{"text": "built", "annotations": {"audience": [role]}} for role in ("assistant", "user")]
    goose.session("s", "Build", *step("developer__shell", {"command": "make"}, {"value": parts}))
    assert texts(parse_found("goose").only, "tool_result") == ["built"]


@pytest.mark.parametrize(
    ("name", "arguments", "text", "writes"),
    [
        ("edit", {"path": "a.py", "before": "x", "after": "y"}, "a.py\n-x\n+y", ("a.py",)),
        (
            "developer__text_editor",
            {"command": "write", "path": "a.py", "file_text": "y"},
            "command: write\na.py\n+y",
            ("a.py",),
        ),
        ("developer__text_editor", {"command": "view", "path": "a.py"}, "command: view\na.py", ()),
        ("todo__todo_write", {"content": "- [x] Ship"}, "- [x] Ship", ()),
    ],
)
def test_edits_and_plans_are_in_the_common_notation(goose, name, arguments, text, writes):
    goose.session("s", "Go", *step(name, arguments, output("Done")))
    chat = parse_found("goose").only
    assert (texts(chat, "tool_call"), tools(chat)[0].writes) == ([text], writes)


def test_tokens_from_before_the_ledger_count_once(goose):
    goose.session("s", "Go", accumulated_input_tokens=500, accumulated_output_tokens=50)
    [before] = parse_found("goose").only.usage
    columns = "session_id, model, input_tokens, output_tokens, cache_read_tokens, cost_source"
    goose.run(f"CREATE TABLE usage_ledger (id INTEGER PRIMARY KEY, {columns})")
    goose.put("usage_ledger", 1, "s", None, 500, 50, 0, "carried_forward")
    goose.put("usage_ledger", 2, "s", "big", 1000, 70, 600, None)
    goose.run("UPDATE sessions SET accumulated_input_tokens = 1500, accumulated_output_tokens = 120")
    request, total = parse_found("goose").only.usage
    assert (total, total.is_total) == (before, True)
    assert (request.model, request.input, request.cache_read, request.output, request.is_total) == (
        "big",
        400,
        600,
        70,
        False,
    )


def test_turns_that_an_edit_deleted_stay_as_a_branch(home, goose):
    goose.session("20260921_1", "Fix it", "Fixed.", "Drop the tests", "Dropped.")
    [chat] = home.conversations()
    goose.run("DELETE FROM messages WHERE id > 2")
    goose.session("20260921_1", "Keep the tests", updated_at="2026-09-21 15:00:00")
    read = [(message["text"], message["aside"]) for message in home.messages(chat["id"], "--all")]
    assert read[2:] == [("Drop the tests", "branch"), ("Dropped.", "branch"), ("Keep the tests", None)]


def test_turns_that_were_cleared_stay_dialogue(home, goose):
    goose.session("20260921_1", "Fix it", "Fixed.")
    [chat] = home.conversations()
    goose.run("DELETE FROM messages")
    goose.session("20260921_1", "/clear", said("user", "Ship it"), updated_at="2026-09-21 15:00:00")
    assert [message["text"] for message in home.messages(chat["id"])] == ["Fix it", "Fixed.", "/clear", "Ship it"]


def test_chronicles_own_calls_are_recognised(goose):
    goose.session("s", "Recall", *step("chronicle__search_history", {"query": "cart"}, output("3 hits")))
    assert is_chronicle_call(parse_found("goose").only.messages[-1])


@pytest.mark.parametrize("is_rewritten", [False, True])
def test_a_result_that_is_dated_before_its_call_follows_it(goose, is_rewritten):
    steps = []
    for second, (command, code) in enumerate([("make", 2), ("make -B", 0)]):  # Both calls have one id.
        call, result = step("shell", {"command": command}, output("Out", structuredContent={"exit_code": code}))
        call["created_timestamp"], result["created_timestamp"] = START + 101 + 2 * second, START + 100 + 2 * second
        steps += (result, call) if is_rewritten else (call, result)
    goose.session("s", "Build", *steps)
    chat = parse_found("goose").only
    assert [message.kind for message in chat.messages] == ["text", *["tool_call", "tool_result"] * 2]
    assert [(tool.command, tool.outcome) for tool in tools(chat)] == [("make", "failed"), ("make -B", "ok")]


def test_a_result_whose_call_was_never_stored_stays_in_its_turn(goose):
    call, result = step("shell", {"command": "make"}, output("Out"))
    goose.session("s", "Build", result, "Again", call)
    assert [message.text for message in parse_found("goose").only.messages] == ["Build", "Out", "Again", "make"]


def test_the_apps_answer_to_a_command_is_not_the_models(goose):
    compaction = said("user", "Summary", **HIDDEN), said("assistant", "Continue.", **HIDDEN)
    goose.session(
        "s",
        *(said("user", "/status", **ON_SCREEN), said("assistant", "Session status", **ON_SCREEN)),
        *(said("user", "/usr is full", **ON_SCREEN), said("assistant", "Emptied.", **ON_SCREEN)),
        *(said("user", "/status is slow", **ON_SCREEN), said("assistant", "Cached.", **ON_SCREEN)),
        *(said("user", "/compact", **ON_SCREEN), *compaction, said("assistant", "Compaction complete", **ON_SCREEN)),
        *(said("user", "/status"), said("assistant", "This version lacks that command.")),
    )
    assert dialogue(parse_found("goose").only) == [
        *("/status", "/usr is full", "Emptied.", "/status is slow", "Cached.", "/compact"),
        *("/status", "This version lacks that command."),
    ]


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        ('Use the load_skill tool to load the following skills: "review", "ship".', "/skills review ship"),
        ("<shell_history>\nmake\nls\n</shell_history>\n\nWhy?", "Why?"),
        ("Subagent ID: 20260921_3\n\nCount the lines", "Count the lines"),
    ],
)
def test_a_prompt_reads_as_it_was_typed(goose, stored, typed):
    goose.session("s", said("user", stored, **ON_SCREEN), said("assistant", "Done.", **ON_SCREEN))
    assert dialogue(parse_found("goose").only) == [typed, "Done."]


def test_commands_that_were_typed_in_the_shell_are_not_prompts(goose):
    logged = said("user", "export A=1", created_timestamp=(START + 99) * 1000, **ON_SCREEN)
    goose.session("s", said("user", "Why?", **ON_SCREEN), "Because.", logged, session_type="terminal")
    assert dialogue(parse_found("goose").only) == ["Why?", "Because."]


def test_history_that_was_imported_from_another_app_is_kept_without_its_tokens(goose):
    copies = [
        said(role, "Theirs", message_id=f"msg_20260922_1_{UUID}{n}") for n, role in enumerate(("user", "assistant"))
    ]
    goose.session("20260922_1", *copies, accumulated_input_tokens=900, **LATER)
    chat = parse_found("goose").only
    assert (dialogue(chat), chat.usage) == (["Theirs", "Theirs"], [])
    own = said("user", "Go on", **NEXT_DAY), said("assistant", "Done.", **NEXT_DAY)
    goose.session("20260922_1", *own, accumulated_input_tokens=1000, **LATER)
    chat = parse_found("goose").only
    assert (dialogue(chat), chat.usage) == (["Theirs", "Theirs", "Go on", "Done."], [])


def test_a_copy_of_its_own_session_has_only_the_tokens_that_it_spent(goose):
    copies = [
        said(role, "Copy", message_id=f"msg_20260921_1_{UUID}{n}") for n, role in enumerate(("user", "assistant"))
    ]

    def counted():
        return [record.input for record in parse_found("goose").only.usage]

    goose.session("20260922_1", *copies, accumulated_input_tokens=900, **LATER)
    assert (dialogue(parse_found("goose").only), counted()) == (["Copy", "Copy"], [])
    goose.session("20260922_1", said("assistant", "Mine", **NEXT_DAY), accumulated_input_tokens=1000, **LATER)
    assert counted() == [1000]  # Without a ledger, it is taken for a fork.
    goose.run("CREATE TABLE usage_ledger (id INTEGER PRIMARY KEY, session_id, input_tokens)")
    goose.put("usage_ledger", 1, "20260922_1", 100)
    assert counted() == [100]


def test_an_export_is_the_same_conversation_without_tokens(home, goose):
    messages = said("user", "Fix it", created=START + 10), said("assistant", "Fixed.", created=START + 20)
    context = said("user", "The time and the folder", created=START + 10, metadata={"userVisible": False})
    export = {"id": "20260921_1", "working_dir": "/home/dev/shop", "created_at": "2026-09-21T14:13:20Z"}
    export |= {"conversation": [messages[0], context, messages[1]], "message_count": 2, "accumulated_input_tokens": 90}
    imported = parse_imported("goose", home.write("session.json", export)).only
    goose.session("20260921_1", "Fix it", "Fixed.")
    synced = parse_found("goose").only
    assert (imported.external_id, imported.messages, imported.usage) == (synced.external_id, synced.messages, [])


def test_thinking_that_is_stored_with_each_call_counts_once(goose):
    call, result = step("shell", {"command": "make"}, output("Out"))
    call["content"].insert(0, {"type": "thinking", "thinking": "Build both."})
    goose.session("s", "Build", call, result, call, result)
    assert texts(parse_found("goose").only, "thinking") == ["Build both."]


def test_a_subagent_that_names_no_parent_is_scripted_and_has_no_stock_title(goose):
    goose.session("s", "Count the lines", "Two.", name="Delegated task", session_type="sub_agent")
    chat = parse_found("goose").only
    assert (chat.title, chat.scripted) == ("", True)
