import json

import pytest

from chronicle.model import Message
from support.parsing import dialogue, parse_found, parse_imported, texts, tools
from support.revising import outcomes, outputs_of, settled, stored_call, upgraded


def item(role, content, **more):
    return {"message": {"role": role, "content": content}, "contextItems": [], **more}


def session(home, *history):
    stored = {"sessionId": "s1", "title": "New Session", "workspaceDirectory": "/shop", "history": list(history)}
    home.write(".continue/sessions/s1.json", stored)
    return parse_found("continue")


def test_the_index_gives_the_start_and_a_placeholder_is_not_a_title(home):
    home.write(".continue/sessions/sessions.json", [{"sessionId": "s1", "dateCreated": "1774000800000"}])
    chat = session(home, item("user", "Why?")).only
    assert (chat.started, chat.title, chat.folder) == (1774000800, "", "/shop")


def test_a_call_known_only_from_its_state_has_its_output_and_outcome(home):
    state = {
        "toolCallId": "c1",
        "toolCall": {"id": "c1", "function": {"name": "run_terminal_command", "arguments": '{"command": "make"}'}},
        "status": "done",
        "output": [{"content": "No rule", "status": "Command failed with exit code 2"}],
    }
    chat = session(home, item("assistant", "", toolCallStates=[state])).only
    assert [(tool.command, tool.outcome) for tool in tools(chat)] == [("make", "failed")]
    assert texts(chat, "tool_result") == ["No rule"]


def test_a_summary_is_not_dialogue_but_the_reply_that_carries_one_is(home):
    from_cli = item("assistant", "So far", conversationSummary="So far")
    from_editor = item("assistant", "Locked.", conversationSummary="And then")
    chat = session(home, from_cli, from_editor).only
    assert (dialogue(chat), texts(chat, "summary")) == (["Locked."], ["So far", "And then"])


def test_a_session_with_only_a_system_prompt_is_not_a_problem(home):
    unused = session(home, item("system", "Be brief."))
    assert unused.conversations == unused.problems == []


def called(name, arguments, output, status="done", call_id=""):
    call = {"id": call_id or name, "function": {"name": name, "arguments": json.dumps(arguments)}}
    state = {"toolCallId": call["id"], "toolCall": call, "status": status, "output": [{"content": output}]}
    return item("assistant", "", toolCallStates=[state])


def test_the_clis_shell_escapes_and_answers_are_dialogue(home):
    typed = called("Bash", {"command": "ls"}, "a.py", call_id="shell-1774000800000-k3x9")
    asked = called("AskQuestion", {"question": "Which?", "options": ["Air", "Sea"]}, 'User selected option 2: "Sea"')
    session(home, typed, asked, called("Write", {"filepath": "a.py"}, "", "canceled"))
    chat = settled("continue")
    assert (dialogue(chat), outcomes(chat)) == (["!ls", "Which?", "Sea"], ["unknown", "ok", "declined"])


def test_a_poll_gives_a_background_job_its_outcome(home):
    poll = called("CheckBackgroundJob", {"job_id": "bg-1"}, json.dumps({"job_id": "bg-1", "status": "failed"}))
    session(home, called("Bash", {"command": "make"}, "Command moved to background. Job ID: bg-1"), poll)
    chat = settled("continue")
    assert (outcomes(chat)[0], len(outputs_of(chat, "make"))) == ("failed", 2)


@pytest.mark.parametrize("store", [".continue/cli-sessions", ".continue-cli/sessions"])
def test_the_early_clis_files_are_read_and_a_reused_one_is_another_conversation(home, store):
    def write(prompt):
        history = [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": f'{prompt}\n\n<file path="a.py">\nx = 1\n</file>'},
            {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "function": {"name": "Bash"}}]},
            {"role": "tool", "tool_call_id": "1", "content": "Permission denied by user"},
            {"role": "assistant", "content": "[COMPACTED HISTORY]\nSo far"},
        ]
        return home.write(
            f"{store}/continue-cli-pid-7.json", {"timestamp": "2025-08-01T10:00Z", "chatHistory": history}
        )

    path, chat = write("Why?"), settled("continue")
    assert (dialogue(chat), outcomes(chat), texts(chat, "summary")) == (["Why?"], ["declined"], ["So far"])
    assert parse_imported("continue", path).only.id == chat.id
    write("How?")
    assert settled("continue").id != chat.id


def test_a_stored_session_is_upgraded():
    refused = stored_call("Write", "a.py", "Permission denied by user", "failed")
    chat = upgraded("continue", Message("user", "See a.py\nFix it"), *refused, title="Fix it")
    assert (outcomes(chat), chat.title) == (["declined"], "")
