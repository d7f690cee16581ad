"""Whose words are whose, and what became of each call, in all three of Cursor's stores."""

import json
import random

import pytest

from chronicle.model import Message
from chronicle.sources.cursor import prompts, questions
from chronicle.sources.kit.tools import ToolCalls
from support.databases import CHAT, OTHER, CursorCli, CursorEditor, cursor_transcript
from support.parsing import dialogue, parse_found, texts
from support.revising import outcomes, outputs_of, settled, stored_call, upgraded

STOCK = "Briefly inform the user about the task result and perform any follow-up actions (if needed)."
OPTIONS = [{"label": "By air", "id": "air"}, {"label": "By sea", "id": "sea"}]
QUESTIONS = {
    "questions": [
        {"options": OPTIONS, "prompt": "Ship how?", "id": "how"},
        {"id": "when", "prompt": "When?", "options": OPTIONS},
        {"id": "who", "prompt": "Who signs?", "options": OPTIONS},
    ]
}
ANSWERED = ["Ship how?", "By sea\nInsured.", "When?", "Friday,\nat noon"]


def notice(status="success", query=STOCK):
    task = f"<task>\nkind: shell\nstatus: {status}\ntask_id: 71\ntitle: Build it\n</task>"
    return f"<system_notification>\nIt ended.\n\n{task}\n</system_notification>\n<user_query>{query}</user_query>"


def bubble(name, arguments, result, **details):
    data = {"name": name, "status": "completed", "params": json.dumps(arguments), "result": json.dumps(result)}
    return {"toolFormerData": data | details}


def cli_chat(home, name, arguments, output, *later):
    cli = CursorCli(home)
    call = {"type": "tool-call", "toolCallId": "c1", "toolName": name, "args": arguments}
    result = {"type": "tool-result", "toolCallId": "c1", "result": output}
    records = [("user", "Go"), ("assistant", [call]), ("tool", [result]), *(("user", text) for text in later)]
    cli.root(*((1, cli.blob({"role": role, "content": content})) for role, content in records))
    return settled("cursor-cli")


@pytest.mark.parametrize(("status", "outcome"), [("success", "ok"), ("error", "failed"), ("aborted", "unknown")])
def test_a_notice_in_a_transcript_is_the_verdict_on_its_command(home, status, outcome):
    call = {"type": "tool_use", "name": "Shell", "input": {"command": "make", "description": "Build it"}}
    cursor_transcript(home, "Go", [call], notice(status), "Over.")
    chat = settled("cursor")
    assert (dialogue(chat), outcomes(chat)) == (["Go", "Over."], [outcome])


@pytest.mark.parametrize(
    ("query", "is_typed"),
    [
        ("Also fix the footer", True),
        ("Tell the user about a failed upload", True),
        (f"{STOCK} Who writes this?", True),
        ("Sum up the task, and take any necessary follow-up actions.", False),
        ("\nThe above subagent result is already visible to the user. Stop.\n", False),
    ],
)
def test_a_query_after_a_notice_is_dialogue_unless_it_has_cursors_words(home, query, is_typed):
    cursor_transcript(home, "Go", "Running.", notice(query=query), "Over.")
    assert dialogue(settled("cursor")) == ["Go", "Running.", *[query] * is_typed, "Over."]


def test_a_notice_in_the_cli_is_a_further_result_of_the_command_that_it_names(home):
    receipt = "Background command started successfully.\nShell ID: 71"
    chat = cli_chat(
        home, "Shell", {"command": "make"}, receipt, notice("error", "Tell the user about the subagent's work.")
    )
    assert (dialogue(chat), outcomes(chat), len(outputs_of(chat, "make"))) == (["Go"], ["failed"], 2)


@pytest.mark.parametrize(("later", "outcome"), [([], "unknown"), ([{"type": 1, "text": notice("error")}], "failed")])
def test_a_background_command_in_the_editor_has_no_verdict_until_its_notice(home, later, outcome):
    arguments = {"command": "make", "description": "Build it", "is_background": True}
    CursorEditor(home).chat(CHAT, "Go", bubble("run_terminal_cmd", arguments, {"exitCode": 0}), *later)
    chat = settled("cursor")
    assert (dialogue(chat), outcomes(chat)) == (["Go"], [outcome])


def test_of_the_prompts_that_the_editor_wrote_only_the_one_that_starts_a_plan_is_dialogue(home):
    written = ["Keep working on the goal.", "Fares\n\nImplement the plan as specified."]
    CursorEditor(home).chat(CHAT, "Go", *({"type": 1, "text": text, "isSimulatedMsg": True} for text in written))
    assert dialogue(settled("cursor")) == ["Go", written[1]]


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        (notice(query="\nStop it.\n"), "Stop it."),
        (f"<user_query>\nWhat is this?\n{notice()}\n</user_query>", f"What is this?\n{notice()}"),
        ("<user_query>\n<user_info>Ann</user_info> Greet her\n</user_query>", "<user_info>Ann</user_info> Greet her"),
        ("<open_and_recently_viewed_files>a.py</open_and_recently_viewed_files>\nWhy?", "Why?"),
        ("<user_query>\n<cursor_commands>Review it all</cursor_commands>\n/review\n</user_query>", "/review"),
    ],
)
def test_what_the_user_typed_beside_a_notice_or_context_is_kept(home, text, typed):
    cursor_transcript(home, text, "Yes.")
    assert dialogue(settled("cursor")) == [typed, "Yes."]


def test_answers_in_the_editor_are_dialogue(home):
    given = [
        {"questionId": "how", "selectedOptionIds": ["sea"], "freeformText": "Insured."},
        {"questionId": "when", "freeformText": "Friday,\nat noon"},
        {"questionId": "who"},
    ]
    CursorEditor(home).chat(CHAT, "Go", bubble("ask_question", QUESTIONS, {"answers": given}))
    assert dialogue(settled("cursor")) == ["Go", *ANSWERED]


def test_answers_in_the_cli_are_dialogue(home):
    given = ["how: Selected option(s) sea, freeform: Insured.", "when: Friday,\nat noon", "who: No answer provided"]
    output = "\nQuestion ".join(["User questions responses:", *given])
    assert dialogue(cli_chat(home, "AskQuestion", QUESTIONS, output)) == ["Go", *ANSWERED]


@pytest.mark.parametrize("arguments", [{"command": "make"}, {"path": "a.py", "contents": "x"}])
def test_a_call_that_a_hook_blocked_was_declined(home, arguments):
    name = "Shell" if "command" in arguments else "Write"
    assert outcomes(cli_chat(home, name, arguments, "Rejected: a hook said no")) == ["declined"]


def test_a_subagent_whose_parent_is_gone_is_a_conversation(home):
    cursor_transcript(home, "Look.", "Found.", name=f"{CHAT}/subagents/{OTHER}.jsonl")
    chat = parse_found("cursor").only
    assert (chat.external_id, dialogue(chat)) == (CHAT, ["Look.", "Found."])


def test_a_stored_chat_is_upgraded():
    chat = upgraded(
        "cursor",
        Message("user", "Go"),
        *stored_call("run_terminal_cmd", "make", "rejected: True", "unknown", command="make"),
        *(Message("user", STOCK) for _ in range(2)),
        Message("assistant", "Done【4:1†fares.py】."),
        title="New Chat",
    )
    assert (dialogue(chat), outcomes(chat), chat.title) == (["Go", "Done."], ["declined"], "")
    assert texts(chat, "tool_result")[1:] == [STOCK, STOCK]


def test_the_end_of_a_prompt_is_never_lost():
    generator = random.Random(3)
    pieces = [f"<{end}{tag}>" for tag in ("user_query", "timestamp", "cursor_commands") for end in ("", "/")]
    for _ in range(500):
        message = Message("user", "".join(generator.choices([*pieces, "\n", "x"], k=5)) + "typed")
        prompts.revise_prompt(message)
        assert message.is_dialogue
        assert message.text.endswith("typed")


def test_an_answer_is_found_in_whatever_order_the_arguments_come():
    generator = random.Random(4)

    def shuffled(**members):
        return dict(generator.sample(list(members.items()), len(members)))

    for _ in range(50):
        options = [shuffled(id=name, label=name.upper()) for name in "abc"]
        arguments = shuffled(title="T", questions=[shuffled(id="q", prompt="Which?", options=options)])
        call = ToolCalls().call("ask_question", questions.in_reading_order(arguments))
        assert list(questions.answered(call.text, "questionId: q\nselectedOptionIds: b")) == [("Which?", "B")]
