"""Who said what in a Gemini CLI session, and what became of each call."""

import random
import re

import pytest

from chronicle.model import Message
from support.parsing import as_lines, asides, dialogue, parse_found, tools
from support.upgrading import outputs, settled, stored_call, upgraded

HEADER = {"sessionId": "1234abcd-0", "projectHash": "f00"}
CHATS = ".gemini/tmp/shop/chats"
DENIED = "[Operation Cancelled] Reason: User denied execution."
RESULT = {"functionResponse": {"id": "c0", "response": {"output": "fine"}}}


def user(*parts, shown=None):
    return {"type": "user", "content": list(parts), **({"displayContent": [shown]} if shown else {})}


def reply(text):
    return {"type": "gemini", "content": text}


def call(key, name, arguments, text, status="success"):
    response = {"id": key, "response": {"output" if status == "success" else "error": text}}
    made = {"id": key, "name": name, "args": arguments, "status": status, "result": [{"functionResponse": response}]}
    return {"type": "gemini", "toolCalls": [made]}


def shell(key, text, status="success"):
    return call(key, "run_shell_command", {"command": "make"}, text, status)


def steering(text):
    return f"User steering update:\n<user_input>\n{text}\n</user_input>\nInternal instruction: Re-evaluate."


def escape(command, output):
    return (
        f"I ran the following shell command:\n```sh\n{command}\n```\n\n"
        f"This produced the following result:\n```\n{output}\n```"
    )


def numbered(records):
    return [{"id": str(number), **record} if "type" in record else record for number, record in enumerate(records)]


def session(home, *records):
    home.write(f"{CHATS}/session-1234abcd.jsonl", as_lines(HEADER, *numbered(records)))
    return settled(parse_found("gemini-cli").only)


@pytest.mark.parametrize(
    ("status", "text", "outcome"),
    [
        ("cancelled", DENIED, "declined"),
        ("error", "Tool execution blocked: not on Fridays", "declined"),
        ("error", "Tool execution denied by policy.", "declined"),
        ("cancelled", "[Operation Cancelled] Reason: User cancelled operation", "unknown"),
        ("cancelled", "half of the output", "unknown"),
        ("success", "Command was cancelled by user before it could complete.", "unknown"),
        ("success", "Command was automatically cancelled because it exceeded the timeout", "failed"),
        ("success", f"Output: {DENIED}\nProcess Group PGID: 7", "ok"),
        ("success", f"Output: {DENIED}\nExit Code: 1\nProcess Group PGID: 7", "failed"),
        ("error", "spawn bash ENOENT", "failed"),
    ],
)
def test_refusals_and_interruptions_are_not_failures(home, status, text, outcome):
    assert tools(session(home, user("Go"), shell("c1", text, status)))[0].outcome == outcome


def test_answers_and_feedback_on_a_plan_are_dialogue(home):
    questions = [{"question": "Which\nstore?", "header": "A"}, {"question": "Skipped?"}, {"question": "Port?"}]
    refusal = "Plan rejected. User feedback: Test first.\n\nThe plan is stored at: /p.md\nRevise it."
    chat = session(
        home,
        call("c1", "ask_user", {"questions": questions}, '{"answers":{"0":"Disk","2":"99"}}'),
        call("c2", "exit_plan_mode", {"plan_filename": "p.md"}, refusal),
    )
    assert dialogue(chat) == ["Which\nstore?", "Disk", "Port?", "99", "Test first."]
    assert [tool.outcome for tool in tools(chat)] == ["ok", "declined"]


def test_a_shell_escape_is_the_typed_line_and_a_call(home):
    chat = session(home, user(escape("make", "Command exited with code 2.\nno rule")))
    [tool] = tools(chat)
    assert (dialogue(chat), tool.command, tool.outcome) == (["!make"], "make", "failed")
    assert outputs(chat, tool) == ["Command exited with code 2.\nno rule"]


def test_any_escaped_command_and_output_are_restored():
    chance = random.Random(3)
    for _ in range(200):
        command, output = ("x" + "".join(chance.choices("`\\\n a", k=8)) + "x" for _ in range(2))
        text = escape(*(re.sub(r"([\\`])", r"\\\1", each) for each in (command, output)))
        chat = upgraded("gemini-cli", [Message("user", text, key="text:1")])
        assert [message.text for message in chat.messages] == [f"!{command}", command, output]


def test_steering_is_dialogue_and_a_background_command_gets_its_output_and_verdict(home):
    notice = "[Background command completed successfully. Output saved to /t/background-41.log] 2 failed"
    chat = session(
        home,
        shell("c1", "Command moved to background (PID: 41). Output hidden."),
        call("c2", "read_background_output", {"pid": 41}, "Full Log Output:\n1 failed"),
        user(steering(f"Use blue. <output> {notice} </output>"), RESULT),
        user(steering("And green.")),
        call("c3", "list_background_processes", {}, "- [PID 9] RUNNING: `a`\n- [PID 41] EXITED: `make` (Exit Code: 2)"),
    )
    command = tools(chat)[0]
    assert (dialogue(chat), command.outcome) == (["Use blue.", "And green."], "failed")
    assert outputs(chat, command)[1:] == ["Full Log Output:\n1 failed", notice]


@pytest.mark.parametrize(
    "continuation",
    [
        [user("Lint first.", shown="Go")],
        [user("Lint first.", shown=RESULT)],
        [{"type": "warning", "content": "Agent execution blocked: Lint first."}, user("Lint first.")],
        [user("System: Potential loop detected. Step back.", shown="Go")],
        [user("User has manually exited Plan Mode. Switching to Default mode.")],
        [reply("[The previous response was interrupted before it completed.]")],
    ],
)
def test_what_a_hook_or_the_app_sends_is_not_dialogue(home, continuation):
    assert dialogue(session(home, user("Go"), reply("Done."), *continuation)) == ["Go", "Done."]


def test_a_prompt_that_is_typed_again_or_after_a_blocked_one_is_kept(home):
    blocked = {"type": "warning", "content": "Agent execution blocked: No secrets."}
    prompts = [user("Tidy a", shown="/tidy"), user("Tidy b", shown="/tidy"), blocked, user("Go"), user("Go")]
    assert dialogue(session(home, *prompts)) == ["/tidy", "/tidy", "Go", "Go"]


@pytest.mark.parametrize(("target", "aside"), [("1", None), ("0", "branch")], ids=["by the app", "by the user"])
def test_only_the_users_rewind_undoes_the_calls_before_a_refusal(home, target, aside):
    edit = call("c1", "write_file", {"file_path": "/shop/a"}, "Wrote it.")
    chat = session(home, user("Go"), edit, shell("c2", DENIED, "cancelled"), {"$rewindTo": target}, user("No"))
    assert {message.aside for message in chat.messages if message.tool} == {aside}


def test_a_subagent_is_listed_until_its_parent_turns_up(home):
    work = as_lines({"sessionId": "a1", "projectHash": "f00", "kind": "subagent"}, *numbered([user("Look")]))
    home.write(f"{CHATS}/{HEADER['sessionId']}/a1.jsonl", work)
    assert [each["message_count"] for each in home.conversations()] == [1]
    home.write(f"{CHATS}/session-1234abcd.jsonl", as_lines(HEADER, *numbered([user("Go"), reply("Done.")])))
    assert [each["message_count"] for each in home.conversations()] == [2]
    assert [asides(chat, "subagent") for chat in parse_found("gemini-cli").conversations] == [[], ["Look"]]


def test_a_stored_conversation_gains_what_its_messages_allow():
    messages = [
        Message("user", steering("Use blue."), key="text:1"),
        *stored_call("c1", "write_file", "/shop/a", DENIED, "failed"),
        *stored_call("c2", "ask_user", "question: Port?\nheader: A", '{"answers":{"0":"99"}}', "ok"),
        Message("assistant", "[The previous response was interrupted before it completed.]", key="text:2"),
    ]
    chat = upgraded("gemini-cli", messages)
    assert (dialogue(chat), tools(chat)[0].outcome) == (["Use blue.", "Port?", "99"], "declined")


@pytest.mark.parametrize("printed", ["No rule", "No rule\n\n<hook_context>in a log</hook_context>"])
def test_what_a_hook_adds_to_a_result_is_not_the_commands_output(home, printed):
    result = f"<untrusted_context>\nOutput: {printed}\nExit Code: 2\nProcess Group PGID: 7\n</untrusted_context>"
    chat = session(home, user("Go"), shell("c1", f"{result}\n\n<hook_context>Fixed by:\n\nmake all</hook_context>"))
    assert (chat.messages[-1].text, tools(chat)[0].outcome) == (f"{printed}\nExit Code: 2", "failed")
