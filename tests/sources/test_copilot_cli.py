import json

import pytest

from support.parsing import as_lines, dialogue, parse_found, texts, tools


def event(kind, key="", **data):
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


@pytest.mark.parametrize("yaml", ["name: 'Cut o", "name: a: b", "- a list", "name: [a]", "\0", 'name: "\\UFFFFFFFF"'])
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
