import pytest

from chronicle.model import Message
from chronicle.sources.registry import source
from support.parsing import as_lines, dialogue, parse_found, parse_imported, texts, tools
from support.upgrading import outputs, settled, stored_call, upgraded


def record(key, parent, kind, text="", **more):
    message = {"message": {"parts": [{"text": text}]}} if text else {}
    return {"uuid": key, "parentUuid": parent, "sessionId": "s1", "type": kind, **message, **more}


def session(home, *records):
    home.write(".qwen/projects/-shop/chats/s1.jsonl", as_lines(*records))
    return parse_found("qwen-code")


TURNS = [
    record("1", None, "user", "Why?"),
    record("2", "1", "assistant", "A race."),
    record("3", "2", "user", "Fix it."),
    record("4", "3", "assistant", "Locked."),
]


def test_a_rewind_leaves_the_old_branch_aside(home):
    chat = session(home, *TURNS, record("5", "2", "system", subtype="rewind"), record("6", "5", "user", "No.")).only
    assert dialogue(chat) == ["Why?", "A race.", "No."]
    assert texts(chat, aside="branch") == ["Fix it.", "Locked."]


def test_a_rewind_may_go_back_to_the_very_start(home):
    chat = session(home, *TURNS, record("5", None, "system", subtype="rewind"), record("6", "5", "user", "No.")).only
    assert dialogue(chat) == ["No."]


def test_a_late_note_on_an_early_turn_is_not_a_rewind(home):
    assert len(dialogue(session(home, *TURNS, record("5", "2", "system", subtype="session_artifact_event")).only)) == 4


def test_a_broken_or_circular_chain_falls_back_on_file_order(home):
    chat = session(home, *TURNS, record("5", "6", "user", "And?"), record("6", "lost", "assistant", "Done.")).only
    assert dialogue(chat) == ["Why?", "A race.", "Fix it.", "Locked.", "And?", "Done."]


def test_compression_gives_its_summary_and_not_its_copies(home):
    history = [{"parts": [{"text": text}]} for text in ("It was a race.", "Got it.", "Fix it.")]
    compression = record("5", "4", "system", subtype="chat_compression", systemPayload={"compressedHistory": history})
    chat = session(home, *TURNS, compression).only
    assert (len(dialogue(chat)), texts(chat, "summary")) == (4, ["It was a race."])


def test_only_what_the_user_typed_is_a_prompt(home):
    chat = session(
        home,
        record("1", None, "user", "Read @a.py\n--- Content from referenced files ---\nx = 1"),
        record("2", "1", "user", "Quickly.", subtype="mid_turn_user_message"),
        record("3", "2", "user", "Tick", subtype="cron"),
        record("4", "3", "user", "Be brief", provenance="mod_prompt"),
    ).only
    assert dialogue(chat) == ["Read @a.py", "Quickly."]


def test_a_subagents_file_belongs_to_its_session(home):
    work = record("a", None, "assistant", "Found it.", isSidechain=True)
    home.write(".qwen/projects/-shop/subagents/s1/agent-1.jsonl", as_lines(work))
    home.write(".qwen/projects/-shop/chats/s1.runtime.json", {"pid": 1})
    _, chat = session(home, *TURNS).conversations
    assert (chat.external_id, texts(chat, aside="subagent")) == ("s1", ["Found it."])


def test_the_first_versions_wrote_gemini_files(home):
    turns = [{"id": "1", "type": "user", "content": "Why?"}, {"id": "2", "type": "qwen", "content": "A race."}]
    early = {"sessionId": "s0", "projectHash": "ab", "messages": turns}
    home.write(".qwen/tmp/ab/chats/session-1.json", early)
    copy = home.write("copy.json", early)
    assert dialogue(parse_found("qwen-code").only) == ["Why?", "A race."]
    assert parse_imported("qwen-code", copy).only.source == "qwen-code"
    assert source("gemini-cli").detect(copy) is None


def call(key, name, arguments, text, status="success", **details):
    response = {"id": key, "response": {"output" if status == "success" else "error": text}}
    made = {"parts": [{"functionCall": {"id": key, "name": name, "args": arguments}}]}
    result = {"message": {"parts": [{"functionResponse": response}]}, "toolCallResult": {"status": status, **details}}
    return [record(key, "?", "assistant", message=made), record(f"{key}r", key, "tool_result", **result)]


def goal(key, objective):
    snapshot = {"goal": {"objective": objective}} if objective else {}
    return record(key, "?", "system", subtype="goal_state", systemPayload={"snapshot": snapshot})


@pytest.mark.parametrize(
    ("text", "status", "details", "outcome"),
    [
        ("Not on Fridays", "error", {"errorType": "execution_denied"}, "declined"),
        ("[Operation Cancelled] Reason: User did not allow tool call", "cancelled", {}, "declined"),
        ("[Operation Cancelled] Reason: The tool had already completed", "cancelled", {}, "unknown"),
        ("Command timed out after 10ms before it could complete.", "success", {}, "failed"),
        ("Background shell started.\nid: bg_1", "success", {}, "unknown"),
    ],
)
def test_refusals_and_interruptions_are_not_failures(home, text, status, details, outcome):
    chat = session(home, *call("c1", "run_shell_command", {"command": "make"}, text, status, **details)).only
    assert tools(settled(chat))[0].outcome == outcome


def test_a_background_command_gets_its_output_and_verdict(home):
    receipt = "Background shell started.\nid: bg_1\npid: 7\noutput file: /t/bg_1.output\nTo inspect: /tasks"
    notice = "<task-notification>\n<task-id>bg_1</task-id>\n<kind>shell</kind>\n<status>failed</status>"
    chat = session(
        home,
        *call("c1", "run_shell_command", {"command": "make"}, receipt),
        *call("c2", "read_file", {"file_path": "/t/bg_1.output"}, "compiling"),
        record("n", "?", "user", notice, subtype="notification"),
    ).only
    command = tools(settled(chat))[0]
    assert (dialogue(chat), command.outcome, outputs(chat, command)) == ([], "failed", [receipt, "compiling", notice])


def test_a_goal_is_said_once_unless_the_model_proposed_it(home):
    chat = session(
        home,
        *(goal(key, objective) for key, objective in zip("abcd", ("Be fast", "Be fast", "", "Be fast"), strict=True)),
        record("e", "?", "user", "Continue.", subtype="goal_runtime"),
        *call("c1", "propose_goal", {"objective": "Be small"}, "Approved."),
        goal("f", "Be small"),
    ).only
    assert dialogue(chat) == ["Be fast", "Be fast"]


@pytest.mark.parametrize(("name", "title"), [("Why? (Branch 2)", ""), ("Why?(1)", ""), ("Locks(1)", "Locks(1)")])
def test_a_fork_continues_its_original_and_is_not_named_after_its_prompt(home, name, title):
    copies = [turn | {"forkedFrom": {"sessionId": "s0"}} for turn in TURNS]
    named = record("5", "4", "system", subtype="custom_title", systemPayload={"customTitle": name})
    chat = session(home, *copies, named).only
    assert (chat.continues, chat.title) == ("s0", title)


def test_a_subagent_without_its_session_is_listed(home):
    work = record("a", None, "assistant", "Found it.", isSidechain=True)
    home.write(".qwen/projects/-shop/subagents/s1/agent-1.jsonl", as_lines(work))
    assert dialogue(settled(parse_found("qwen-code").only)) == ["Found it."]
    assert dialogue(upgraded("qwen-code", [Message("assistant", "Found it.", key="a", aside="subagent")]))


def test_stored_answers_become_dialogue():
    asked = "question: Store?\nheader: A\nlabel: Disk\nquestion: Skipped?\nheader: B\nheader: C\nquestion: Port?"
    answered = "User has provided the following answers:\n\n**A**: Disk,\nor tape\n**C**: 99"
    chat = upgraded("qwen-code", stored_call("c1", "ask_user_question", asked, answered, "ok"))
    assert dialogue(chat) == ["Store?", "Disk,\nor tape", "Port?", "99"]
