"""Whose words are whose, what became of each call, and how conversations relate, in Antigravity."""

import json

from chronicle.model import Message
from support.databases import CHAT, OTHER, Antigravity, proto
from support.parsing import as_lines, dialogue
from support.revising import outcomes, outputs_of, settled, stored_call, upgraded

RECEIPT = "Tool is running as a background task with task id: c/task-2"
FINISHED = '[Message] content=Task id "c/task-2" finished with result:\nCommand exited with code 2.\nNo rule'


def run_tool(store, name, arguments, output, status=3):
    store.step(132, (140, [(2, [(1, output)])]), call=[(1, name), (2, name), (3, json.dumps(arguments))], status=status)


def test_a_finished_task_is_a_further_result_of_its_command(home):
    store = Antigravity(home).say("Go")
    run_tool(store, "run_command", {"CommandLine": "make"}, RECEIPT, status=2)
    store.step(101, (114, [(1, "The server restarted.")]))
    store.step(101, (114, [(1, FINISHED)]))
    chat = settled("antigravity")
    assert (dialogue(chat), outcomes(chat), len(chat.messages)) == (["Go"], ["failed"], 4)
    assert outputs_of(chat, "make")[1].endswith("No rule")


def test_a_transcript_has_comments_on_a_plan_and_finished_tasks(home):
    comment = 'Selection:\n>Step 2\n\nComment: "Tests first."\n\n<USER_REQUEST>\n\n</USER_REQUEST>'
    steps = [
        {"source": "USER_EXPLICIT", "type": "USER_INPUT", "content": comment},
        {"type": "PLANNER_RESPONSE", "tool_calls": [{"name": "run_command", "args": {"CommandLine": "make"}}]},
        {"source": "MODEL", "type": "RUN_COMMAND", "status": "RUNNING", "content": RECEIPT},
        {"source": "SYSTEM", "type": "SYSTEM_MESSAGE", "content": f"<SYSTEM_MESSAGE>\n{FINISHED}\n</SYSTEM_MESSAGE>"},
    ]
    path = f".gemini/antigravity-cli/brain/{CHAT}/.system_generated/logs/transcript.jsonl"
    home.write(path, as_lines(*(step | {"step_index": index} for index, step in enumerate(steps))))
    chat = settled("antigravity")
    assert (dialogue(chat), outcomes(chat)) == (["Tests first."], ["failed"])


def test_answers_are_dialogue_and_a_denied_call_was_declined(home):
    store = Antigravity(home).say("Go")
    asked = [{"question": text, "options": ["Air", "Sea"]} for text in ("Out?", "Back?")]
    run_tool(store, "ask_question", {"questions": asked}, "Created At: noon\nA1: User Skipped\nA2: By train")
    denial = 'permission check failed for command "ls": user denied permission to run command'
    run_tool(store, "run_command", {"CommandLine": "ls"}, denial, status=7)
    chat = settled("antigravity")
    assert (dialogue(chat), outcomes(chat)) == (["Go", "Back?", "By train"], ["ok", "declined"])


def test_a_fork_continues_the_last_other_conversation_that_it_refers_to(home):
    store = Antigravity(home).say("Go")
    store.run("CREATE TABLE parent_references (idx INTEGER PRIMARY KEY, data)")
    for index, conversation in enumerate(("grandparent", OTHER, CHAT)):
        store.put("parent_references", index, proto((6, conversation)))
    assert settled("antigravity").continues == OTHER


def test_a_subagent_of_a_deleted_conversation_is_a_conversation(home):
    Antigravity(home, OTHER, parent=CHAT).say("Look.").path.with_stem(CHAT).touch()
    assert [(chat["external_id"], chat["title"]) for chat in home.conversations()] == [(CHAT, "Look.")]


def test_a_stored_poll_gives_its_command_an_outcome():
    started = stored_call("run_command", "make", "Background command ID: 7a", "unknown", command="make")
    polled = stored_call("command_status", "CommandId: 7a", "Status: DONE\nExit code: 1")
    assert outcomes(upgraded("antigravity", Message("user", "Go"), *started, *polled))[0] == "failed"
