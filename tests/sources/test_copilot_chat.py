import json
import os

import pytest

from chronicle.model import Message
from support.parsing import as_lines, dialogue, parse_found, parse_imported, texts, tools
from support.revising import outcomes, outputs_of, settled, stored_call, upgraded

STORE = ".config/Code/User/workspaceStorage"


def request(text, *response, **more):
    return {"requestId": text, "message": {"text": text}, "response": list(response), **more}


def whole(*requests):
    return {"sessionId": "s1", "creationDate": 1774000800000, "requests": list(requests)}


def session(home, *requests):
    home.write(f"{STORE}/a/chatSessions/s1.json", whole(*requests))
    return parse_found("copilot-chat").only


def invocation(tool, **more):
    return {"kind": "toolInvocationSerialized", "toolId": tool, "isComplete": True, **more}


def terminal(command, exit_code):
    details = {"commandLine": {"original": command}, "terminalCommandState": {"exitCode": exit_code}}
    return invocation("run_in_terminal", toolCallId=command, toolSpecificData=details)


def test_an_edited_request_replaces_the_old_one(home):
    log = [{"kind": 0, "v": whole(request("Old"))}, {"kind": 2, "k": ["requests"], "i": 0, "v": [request("New")]}]
    home.write(f"{STORE}/a/chatSessions/s1.jsonl", as_lines(*log, {"kind": 1, "k": ["requests", 9, "x"], "v": 1}))
    chat = parse_found("copilot-chat").only
    assert (dialogue(chat), chat.rewound) == (["New"], True)


def test_the_archive_follows_a_removal_and_ignores_an_older_copy(home):
    first, second, third = (
        request(text, timestamp=1774000800000 + n) for n, text in enumerate(("One", "Two", "Three"))
    )
    log = [
        {"kind": 0, "v": whole(first, second)},
        {"kind": 2, "k": ["requests"], "i": 1},
        {"kind": 2, "k": ["requests"], "v": [third]},
    ]
    for length, said in ((1, ["One", "Two"]), (2, ["One"]), (3, ["One", "Three"]), (2, ["One", "Three"])):
        home.write(f"{STORE}/a/chatSessions/s1.jsonl", as_lines(*log[:length]))
        assert [message["text"] for message in home.messages("s1")] == said


def test_a_damaged_log_never_counts_as_rewound(home):
    log = [{"kind": 0, "v": whole(request("One"), request("Two"))}, {"kind": 2, "k": ["requests"], "i": 1}]
    home.write(f"{STORE}/a/chatSessions/s1.jsonl", as_lines(*log) + "damage\n")
    assert not parse_found("copilot-chat").conversations[0].rewound


def test_a_lost_request_does_not_shift_later_replies(home):
    log = [
        {"kind": 0, "v": whole()},
        {"kind": 2, "k": ["requests", 0, "response"], "v": [{"value": "First reply"}]},
        {"kind": 2, "k": ["requests"], "v": [request("Second")]},
        {"kind": 2, "k": ["requests", 1, "response"], "v": [{"value": "Second reply"}]},
    ]
    home.write(f"{STORE}/a/chatSessions/s1.jsonl", as_lines(*log))
    assert dialogue(parse_found("copilot-chat").only) == ["First reply", "Second", "Second reply"]


def test_a_session_is_read_from_its_log_and_from_its_newer_workspace(home):
    home.write(f"{STORE}/a/chatSessions/s1.json", whole(request("Duplicate")))
    home.write(f"{STORE}/a/chatSessions/s1.jsonl", as_lines({"kind": 0, "v": whole(request("Live"))}))
    os.utime(home.write(f"{STORE}/b/chatSessions/s1.jsonl", as_lines({"kind": 0, "v": whole(request("Old"))})), (1, 1))
    home.write(f"{STORE}/a/workspace.json", {"workspace": "file:///c%3A/dev/shop/all.code-workspace"})
    chat = parse_found("copilot-chat").only
    assert (dialogue(chat), chat.folder) == (["Live"], r"C:\dev\shop")


def test_calls_get_their_arguments_and_output_from_the_metadata(home):
    edit = {"filePath": "/shop/cart.py", "oldString": "a", "newString": "b"}
    calls = [
        {"id": "1", "name": "replace_string_in_file", "arguments": json.dumps(edit)},
        {"id": "2", "name": "run_in_terminal", "arguments": '{"command": "make"}'},
        {"id": "3", "name": "run_in_terminal", "arguments": '{"command": "pytest"}'},
    ]
    tree = {"node": {"children": [{"text": "3 "}, {"text": "passed", "lineBreakBefore": False}]}}
    metadata = {
        "toolCallRounds": [{"toolCalls": calls}],
        "toolCallResults": {"3": {"content": [{"value": tree}, {"mimeType": "image/png", "value": "AAAA"}]}},
        "summary": {"text": "So far"},
    }
    shown_edit = [
        {"value": "\n```\n"},
        {"kind": "textEditGroup", "uri": {"path": "/shop/cart.py"}},
        {"value": "\n```\n"},
    ]
    parts = [invocation("copilot_replaceString"), *shown_edit, terminal("make", 2), terminal("pytest", 0)]
    chat = session(home, request("Fix it", *parts, {"value": "Done."}, result={"metadata": metadata}))
    assert [(tool.command or tool.writes, tool.outcome) for tool in tools(chat)] == [
        (("/shop/cart.py",), "ok"),
        ("make", "failed"),
        ("pytest", "ok"),
    ]
    assert (texts(chat, "tool_result"), texts(chat, "summary")) == (["3 passed"], ["So far"])
    assert dialogue(chat) == ["Fix it", "Done."]


def test_a_call_that_is_stored_twice_counts_once(home):
    chat = session(home, request("Build", terminal("make", None), terminal("make", 0)))
    assert [(tool.command, tool.outcome) for tool in tools(chat)] == [("make", "ok")]


def test_an_edit_with_no_call_behind_it_is_still_a_change_to_its_file(home):
    edit = {"kind": "textEditGroup", "uri": {"path": "/c:/shop/cart.py"}, "edits": [[{"text": "x = 2"}]]}
    assert texts(session(home, request("Fix it", edit)), "tool_call") == ["C:\\shop\\cart.py\n+x = 2"]


def test_references_are_words_of_the_sentence(home):
    symbol = {"kind": "inlineReference", "inlineReference": {"name": "total"}}
    place = {"kind": "inlineReference", "inlineReference": {"uri": {"path": "/shop/cart.py"}}}
    assert dialogue(session(home, request("Where?", symbol, {"value": " is in "}, place)))[1] == "total is in cart.py"


def test_an_export_keeps_its_id_as_the_chat_grows(home):
    export = {"responderUsername": "GitHub Copilot", "requests": [request("Why?")]}
    first = parse_imported("copilot-chat", home.write("chat.json", export)).only
    export["requests"].append(request("And?"))
    assert parse_imported("copilot-chat", home.write("chat (1).json", export)).only.id == first.id


TERMINAL = "0b1c2d3e-0000-4000-8000-000000000001"
FINISHED = f"[Terminal {TERMINAL} notification: command completed with exit code 2.]\nNo rule"


def with_results(*calls):
    sent = [{"id": name, "name": name, "arguments": json.dumps(arguments)} for name, arguments, _ in calls]
    results = {name: {"content": [{"value": output}]} for name, _, output in calls}
    return {"metadata": {"toolCallRounds": [{"toolCalls": sent}], "toolCallResults": results}}


@pytest.mark.parametrize("confirmed", [False, {"type": 0}, {"type": 5}])
def test_a_refused_call_was_declined(home, confirmed):
    assert outcomes(session(home, request("Go", invocation("create_file", isConfirmed=confirmed)))) == ["declined"]


@pytest.mark.parametrize("is_flagged", [True, False])
def test_polls_and_the_notice_belong_to_the_command_that_was_left_running(home, is_flagged):
    started = with_results(
        ("run_in_terminal", {"command": "make"}, f"Command is running in terminal with ID={TERMINAL}"),
        ("get_terminal_output", {"id": TERMINAL}, f"Output of terminal {TERMINAL}:\n1 built"),
    )
    button = request('Accept: "Go on?"', confirmation="Accept")
    session(home, request("Go", result=started), request(FINISHED, isSystemInitiated=is_flagged), button)
    chat = settled("copilot-chat")
    assert (dialogue(chat), outcomes(chat)[0], len(outputs_of(chat, "make"))) == (["Go"], "failed", 3)


@pytest.mark.parametrize("has_result", [True, False])
def test_an_answer_is_dialogue_once_and_moves_no_key(home, has_result):
    question = {"id": "q", "title": "Route", "message": "Which?", "options": [{"label": "Sea", "value": "s"}]}
    given = {"q": {"selectedValue": "s", "freeformValue": "Insured."}}
    form = {"kind": "questionCarousel", "questions": [question], "data": given}
    output = json.dumps({"answers": {"Route": {"selected": ["Sea"], "freeText": "Insured."}}})
    result = with_results(("vscode_askQuestions", {"questions": [{"header": "Route", "question": "Which?"}]}, output))
    asked, reply, result = invocation("vscode_askQuestions"), {"value": "Booked."}, result if has_result else {}
    key = session(home, request("Go", asked, reply, result=result)).messages[-1].key
    session(home, request("Go", asked, form, reply, result=result))
    chat = settled("copilot-chat")
    assert dialogue(chat) == ["Go", "Which?", "Sea\nInsured.", "Booked."]
    assert chat.messages[-1].key == key


def test_feedback_on_a_rejected_plan_is_dialogue_in_its_place(home):
    review = {"kind": "planReview", "content": "# Fares", "data": {"rejected": True, "feedback": "Tests first."}}
    session(home, request("Go", {"value": "A plan."}, review, invocation("read_file"), {"value": "Redone."}))
    chat = settled("copilot-chat")
    assert (dialogue(chat), outcomes(chat)[0]) == (["Go", "A plan.", "Tests first.", "Redone."], "declined")


def test_a_stored_session_is_upgraded():
    automatic = {
        "answers": {"Route": {"freeText": "The user is not available to respond and will review your work later."}}
    }
    chat = upgraded(
        "copilot-chat",
        Message("user", "Go"),
        *stored_call("create_file", "a.py", "The user chose to skip the tool call", "failed"),
        *stored_call("ask_questions", "header: Route\nquestion: Which?", json.dumps(automatic)),
        Message("user", '@agent Continue: "Continue to iterate?"'),
    )
    assert (dialogue(chat), outcomes(chat)) == (["Go"], ["declined", "ok"])
