import json

import pytest

from chronicle.model import Message
from support.parsing import as_lines, dialogue, parse_found, texts, tools
from support.upgrading import outputs, settled, stored_call, upgraded


def event(kind, key="", /, **data):
    return {"type": kind, "data": data, "id": key, "timestamp": "2026-03-20T10:00:00Z"}


def session(home, *events):
    home.write(".copilot/session-state/s1/events.jsonl", as_lines(*events))
    return parse_found("copilot-cli")


ASKED = event("user.message", "1", content="Why?")
ANSWERED = event("assistant.message", "2", content="A race.\nLock it.")


@pytest.mark.parametrize(
    "damaged",
    [
        json.dumps(ANSWERED)[:50] + json.dumps(ANSWERED) + "\n",
        json.dumps(ANSWERED).replace("\\n", "\n") + "\n",
        "\0" * 40 + json.dumps(ANSWERED) + "\0\0\n",
        json.dumps(ANSWERED),
    ],
    ids=["cut off and repeated", "raw line break", "NULs", "no line end"],
)
def test_the_apps_own_damage_loses_nothing(home, damaged):
    home.write(".copilot/session-state/s1.jsonl", as_lines(ASKED) + damaged + as_lines(ASKED))
    chat = parse_found("copilot-cli").only
    assert (chat.external_id, dialogue(chat)) == ("s1", ["Why?", "A race.\nLock it.", "Why?"])


@pytest.mark.parametrize(
    ("yaml", "title"),
    [
        ("name: 'Zoë''s order: 3'", "Zoë's order: 3"),
        ('name: "A \\"big\\"\\nrace"', 'A "big" race'),
        ("name: |-\n  Two\n  name: lines", "Two name: lines"),
        ("summary: Older title", "Older title"),
        ("name: Why?", ""),
        ("name: null", ""),
        ("name: 1.10  # Not a number.", "1.10"),
        ('name: "\\ud83c\\udf89 and \\U0001F389"', "🎉 and 🎉"),
    ],
)
def test_the_title_is_read_in_any_yaml_spelling(home, yaml, title):
    home.write(".copilot/session-state/s1/workspace.yaml", f"id: s1\n{yaml}\nuser_named: false\n")
    assert session(home, ASKED).only.title == title


@pytest.mark.parametrize(
    "yaml", ["name: 'Cut o", "name: a: b", "- a list", "name: [a]", "\0", 'name: "\\UFFFFFFFF"', "%YAML 1.3\n---"]
)
def test_a_damaged_workspace_file_costs_only_the_title(home, yaml):
    home.write(".copilot/session-state/s1/workspace.yaml", yaml)
    chat = session(home, event("session.start", sessionId="s1", context={"cwd": "/shop"}), ASKED).only
    assert (chat.title, chat.external_id, chat.folder, dialogue(chat)) == ("", "s1", "/shop", ["Why?"])


@pytest.mark.parametrize(
    ("ending", "outcome"),
    [
        ({"success": True, "shellExecution": {"exitCode": 3}, "result": {"content": "no"}}, "failed"),
        ({"success": True, "result": {"content": "exit code 7\n<exited with exit code 0>"}}, "ok"),
        ({"success": True, "result": {"content": "still running"}}, "unknown"),
        ({"success": False, "error": {"message": "denied"}}, "failed"),
        ({"success": False, "error": {"message": "Not on Fridays", "code": "denied"}}, "declined"),
        ({"success": True, "result": {"content": "Denied by preToolUse hook\n<exited with exit code 1>"}}, "failed"),
    ],
)
def test_a_command_is_listed_once_with_its_own_outcome(home, ending, outcome):
    call = {"toolCallId": "c1", "arguments": {"command": "make"}}
    chat = session(
        home,
        event("assistant.message", toolRequests=[call | {"name": "bash"}]),
        event("tool.execution_start", toolName="bash", **call),
        event("tool.execution_complete", toolCallId="c1", **ending),
    ).only
    assert [(tool.command, tool.outcome) for tool in tools(chat)] == [("make", outcome)]


def test_subagents_summaries_and_the_apps_prompts_stay_out_of_the_dialogue(home):
    chat = session(
        home,
        event("user.message", content="Why?", parentAgentTaskId="t1"),
        event("user.message", content="Look.", source="agent-s1") | {"agentId": "a1"},
        event("assistant.message", content="Found it.", parentToolCallId="c1", model="small"),
        event("user.message", content="Go on.", isAutopilotContinuation=True),
        event("session.compaction_complete", summaryContent="So far"),
    ).only
    assert (dialogue(chat), texts(chat, aside="subagent")) == (["Why?"], ["Look.", "Found it."])
    assert (texts(chat, "summary"), chat.model) == (["So far"], "")


def test_a_rewind_sets_the_removed_events_aside(home):
    chat = session(home, ASKED, ANSWERED, event("session.snapshot_rewind", upToEventId="2")).only
    assert (dialogue(chat), chat.rewound) == (["Why?"], True)


def test_importing_a_session_folder_skips_its_working_files(home, chronicle):
    home.write("copy/events.jsonl", as_lines(ASKED))
    for name in ("workspace.yaml", "session.db", "checkpoints/001.md"):
        home.write(f"copy/{name}", "id: s1\n")
    done = home.attempt("import", "copy")
    assert "problem" not in done.stdout + done.stderr
    assert chronicle("show", "s1").count("Why?")


def test_the_start_event_gives_the_repository_and_on_its_own_is_not_a_problem(home):
    context = {"cwd": "/shop", "branch": "trunk", "repository": "example/shop", "repositoryHost": "git.example.com"}
    start = event("session.start", sessionId="s1", selectedModel="big", context=context)
    unused = session(home, start)
    assert unused.conversations == unused.problems == []
    chat = session(home, start, ASKED).only
    assert (chat.folder, chat.branch, chat.model) == ("/shop", "trunk", "big")
    assert chat.remote == "https://git.example.com/example/shop"


def call(key, name, arguments, text, *between):
    ending = event("tool.execution_complete", toolCallId=key, success=True, result={"content": text})
    return [event("tool.execution_start", toolCallId=key, toolName=name, arguments=arguments), *between, ending]


@pytest.mark.parametrize(
    "receipt",
    [
        "<command started in background with shellId: 7>",
        "<command started in detached background with shellId: 7. You will be told.>",
        "so far\n<command with shellId: 7 is still running after 30 seconds. Read it.>",
    ],
)
@pytest.mark.parametrize("ending", ["poll", "notice"])
def test_a_background_command_gets_its_output_and_verdict(home, receipt, ending):
    polled = "2 failed\n<shellId: 7 completed with exit code 4>"
    notice = (
        '<system_notification>\nShell command "Run" (shellId: 7) has exited with exit code 4.\n</system_notification>'
    )
    endings = {
        "poll": call("c2", "read_bash", {"shellId": "7"}, polled),
        "notice": [event("system.notification", "n", content=notice, kind={"type": "shell_completed"})],
    }
    chat = settled(session(home, *call("c1", "bash", {"command": "make"}, receipt), *endings[ending]).only)
    command = tools(chat)[0]
    assert (command.outcome, outputs(chat, command)) == ("failed", [receipt, polled if ending == "poll" else notice])


def test_a_poll_does_not_belong_to_an_earlier_command_of_the_same_shell(home):
    chat = session(
        home,
        *call("c1", "bash", {"command": "make"}, "<command started in background with shellId: 7>"),
        *call("c2", "bash", {"command": "ls", "shellId": "7"}, "<shellId: 7 completed with exit code 0>"),
        *call("c3", "read_bash", {"shellId": "7"}, "<shellId: 7 completed with exit code 0>"),
    ).only
    assert tools(chat)[0].outcome == "unknown"


def test_each_field_of_a_form_is_a_question_and_an_answer(home):
    form = {"message": "Set up", "requestedSchema": {"properties": {"store": {"title": "Store?"}}}}
    content = {"store": ["Disk", "Tape"], "note": "", "cache": False}
    recorded = event("human_response.recorded", toolCallId="c1", response=form | {"content": content})
    chat = settled(session(home, *call("c1", "ask_user", form, "User responded: store=Disk", recorded)).only)
    assert dialogue(chat) == ["Set up\n\nStore?", "Disk, Tape", "cache", "false"]


def test_hook_feedback_and_scheduled_prompts_are_not_the_users(home):
    chat = session(
        home,
        event("hook.end", output={"decision": "block", "reason": "Lint first."}),
        event("user.message", "1", content="Lint first.", delivery="queued"),
        event("session.schedule_created", "2", prompt="Check the build", origin="user"),
        event("session.schedule_created", "3", prompt="Wake me", origin="model"),
        event("user.message", "4", content="[Scheduled prompt #1]\nCheck the build", source="schedule-1"),
        event("user.message", "5", content="Lint first.", delivery="steering"),
        event("session.task_complete", "6", summary="Linted.", success=True),
    ).only
    assert dialogue(settled(chat)) == ["Check the build", "Lint first.", "Linted."]


def test_a_fork_continues_its_original_and_is_not_named_after_its_prompt(home):
    first, second, own, later = (f"{digit * 8}-0000-0000-0000-{digit * 12}" for digit in "1234")
    notes = [
        f'Forked from "Why?" ({first}) as "Why? (fork)" ({second}).',
        f'Forked from "Why?" ({second}) as "Why? as such (fork)" ({own}).',
        f'Forked this session into "Why?" ({later}).',
    ]
    home.write(".copilot/session-state/s1/workspace.yaml", "name: Why? (fork)")
    chat = session(home, ASKED, *(event("session.info", infoType="fork", message=note) for note in notes)).only
    assert (chat.continues, chat.title) == (second, "")


@pytest.mark.parametrize(("modes", "scripted"), [([], False), ([True, True], True), ([True, False], False)])
def test_a_session_is_scripted_if_no_run_was_interactive(home, modes, scripted):
    sentences = {True: "You are running in non-interactive mode", False: "You are an interactive tool"}
    prompts = [event("system.message", content=f"You are the GitHub Copilot CLI. {sentences[mode]}") for mode in modes]
    assert session(home, *prompts, ASKED).only.scripted == scripted


def test_a_stored_conversation_gains_what_its_messages_allow():
    plan_refused = "Plan not approved. User feedback:\n\nTest first.\n\nPlease update the plan based on this feedback."
    messages = [
        Message("user", "Autopilot objective: Be fast", key="text:1"),
        *stored_call("c1", "create", "/a", "The user rejected this tool call. User feedback: Call it b.", "failed"),
        *stored_call("c2", "exit_plan_mode", "summary: Plan", plan_refused, "ok"),
        *stored_call("c3", "ask_user", "question: Store?\nchoices: Disk\nchoices: Tape", "User selected: Disk", "ok"),
        *stored_call("c4", "local_shell", "make", "no rule", "failed", command="make"),
    ]
    chat = upgraded("copilot-cli", messages)
    assert dialogue(chat) == ["Be fast", "Call it b.", "Test first.", "Store?", "Disk", "!make"]
    assert [tool.outcome for tool in tools(chat)] == ["declined", "declined", "ok", "failed"]


GUIDANCE = '\n\nTool "bash" succeeded. Additional guidance from postToolUse hooks:\nFixed by: make all'


@pytest.mark.parametrize("added", ["", GUIDANCE], ids=["no hook", "a hook"])
@pytest.mark.parametrize("printed", ["No rule", f"A log:{GUIDANCE}"], ids=["plain", "printed by the command"])
def test_what_a_hook_adds_to_a_result_is_not_the_commands_output(home, printed, added):
    output = f"{printed}\n<shellId: 0 completed with exit code 2>"
    started = event("tool.execution_start", "2", toolCallId="c", toolName="bash", arguments={"command": "make"})
    ended = event("tool.execution_complete", "3", toolCallId="c", success=True, result={"content": output + added})
    chat = session(home, ASKED, started, ended).only
    assert (chat.messages[-1].text, tools(chat)[0].outcome) == (output, "failed")
