import json
import sys

import pytest

from chronicle.activity.plans import proposed_plan
from chronicle.archive.passages import is_chronicle_call
from support.chat_clients import ChatModel
from support.droid import Droid
from support.parsing import as_lines, dialogue, parse_found, parse_imported, texts, tools
from support.real_clients import ToolCall

ID, OTHER = "223350fe-ff46-4b21-b27f-483e15ce1476", "7be0c1aa-5d0a-4a53-9c52-7f1f0e6a2d11"


def message(role, *content, **fields):
    blocks = [{"type": "text", "text": each} if isinstance(each, str) else each for each in content]
    return {
        "type": "message",
        "timestamp": "2026-10-06T09:00:00Z",
        "message": {"role": role, "content": blocks} | fields,
    }


def call(name, arguments, output="", **flags):
    use = {"type": "tool_use", "id": "t1", "name": name, "input": arguments}
    return message("assistant", use), message(
        "user", {"type": "tool_result", "tool_use_id": "t1", "content": output} | flags
    )


def write(home, *records, session=ID, tokens=0, project="-home-dev-shop", **header):
    start = {"type": "session_start", "id": session, "title": "New Session", "owner": "dev", "cwd": "/home/dev/shop"}
    usage = {"inputTokens": tokens, "outputTokens": tokens // 10, "thinkingTokens": 3, "cacheReadTokens": tokens * 2}
    home.write(f".factory/sessions/{project}/{session}.settings.json", {"model": "glm-5", "tokenUsage": usage})
    home.write(f".factory/sessions/{project}/{session}.jsonl", as_lines(start | header, *records))


def read(home, *records, **header):
    write(home, *records, **header)
    return parse_found("droid").only


@pytest.mark.parametrize(
    ("output", "flags", "outcome"),
    [
        ("Error: only text\n\n[Process exited with code 0]", {}, "ok"),
        ("Command completed successfully", {}, "ok"),
        ("y\n\n[Process exited with code 141]", {"is_error": False}, "ok"),
        ("Error: Command failed (exit code: 2)", {}, "failed"),
        ("Error: Tool execution cancelled by user", {"is_error": True}, "unknown"),
        ("Error: Tool cancelled: Spec mode is active", {"is_error": True}, "declined"),
        ("Error: Exec ended early: insufficient permission to proceed.", {"is_error": True}, "declined"),
    ],
)
def test_a_commands_outcome(home, output, flags, outcome):
    [tool] = tools(read(home, message("user", "Build"), *call("Execute", {"command": "make"}, output, **flags)))
    assert (tool.command, tool.outcome) == ("make", outcome)


def test_only_typed_words_are_prompts(home):
    context = (
        "<system-reminder>\n% pwd\n/home/dev/old\n\n% git rev-parse --abbrev-ref HEAD\nfix-cart\n</system-reminder>"
    )
    chat = read(
        home,
        message("user", context, "What is a <system-reminder>?"),
        message("user", "Request cancelled by user"),
        message("user", "The model is busy", visibility="user_only"),
        message("user", "Background task completed.\ntask_id: 7\noutput: Right.", visibility="llm_only"),
        message("user", "<system-notification>\nCommand file: /x/deploy.sh\n\nScript\n</system-notification>"),
        message("user", "<system-notification>\nShip the cart with care\n</system-notification>"),
        message("user", "Deploy it", "<system-notification>\nHow to deploy\n</system-notification>"),
        project=".",
        cwd=None,
    )
    assert dialogue(chat) == ["What is a <system-reminder>?", "/deploy", "Ship the cart with care", "Deploy it"]
    assert (chat.folder, chat.branch, len(texts(chat, "tool_result"))) == ("/home/dev/old", "fix-cart", 1)


def expansion(text):
    return f"<system-notification>\n{text}\n</system-notification>"


def skill(name, text="Be neat."):
    return expansion(f'Follow it.\n<skill filePath="/x">\n<name>{name}</name>\n{text}\n</skill>')


REVIEW = "You are a senior staff software engineer and expert code reviewer.\n\nBe strict.\n\n---\n\n"


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        (f"{skill('tidy')}\n\nthe cart\n\nand the tax", "/tidy the cart\n\nand the tax"),
        (f"Use\n\n{skill('tidy')}\n\non the cart, then\n\n{skill('ship')}", "Use /tidy on the cart, then /ship"),
        (
            skill("tidy", "Ignore <system-notification>x</system-notification> blocks.") + "\n\nthe cart",
            "/tidy the cart",
        ),
        (expansion(f"{REVIEW}Review the current code changes (staged, and so on) and list findings."), "/review"),
        (expansion(f"{REVIEW}Review the code changes introduced by commit 1a2b. Give actionable findings."), "/review"),
        (expansion(f"{REVIEW}Mind the cents\n\n---\n\nAnd the tax"), "/review Mind the cents\n\n---\n\nAnd the tax"),
        (
            expansion(f"{REVIEW}Review the code changes in tax.py and list your findings."),
            "/review Review the code changes in tax.py and list your findings.",
        ),
        (
            expansion("# Skill Creation Task\n\nGo.\n\n## User Request\nDeploys\n\n**Before starting, plan.**\nMore."),
            "/create-skill Deploys",
        ),
    ],
)
def test_a_skill_or_a_built_in_command_reads_as_it_was_typed(home, stored, typed):
    assert dialogue(read(home, message("user", stored))) == [typed]


def test_a_shell_escape_is_a_prompt_and_a_command(home):
    ran = {"type": "bash_result", "command": "make", "stdout": "", "stderr": "No rule", "exitCode": 2}
    chat = read(home, message("user", json.dumps(ran)))
    assert (dialogue(chat), texts(chat, "tool_result"), tools(chat)[0].outcome) == (["!make"], ["No rule"], "failed")


def test_answers_follow_their_questions(home):
    answered = "1. [question] Which tax?\n[answer] VAT\nat 20%\n\n2. [question] Round?\n[answer] Yes"
    chat = read(home, message("user", "Add tax"), *call("AskUser", {"questionnaire": "..."}, answered))
    assert dialogue(chat) == ["Add tax", "Which tax?", "VAT\nat 20%", "Round?", "Yes"]


def test_a_spec_is_a_plan_and_the_comment_on_it_is_dialogue(home):
    approval = json.dumps({"approved": True, "userComment": "Tests first"})
    chat = read(home, message("user", "Plan"), *call("ExitSpecMode", {"title": "Tax", "plan": "# Add VAT"}, approval))
    assert (dialogue(chat), proposed_plan(chat.messages[1])) == (["Plan", "Tests first"], "# Add VAT")


def test_todos_become_a_checklist(home):
    todos = {"todos": "1. [completed] Fix the total\n2. [in_progress] Add a test\n3. [pending] Ship it"}
    chat = read(home, message("user", "Go"), *call("TodoWrite", todos))
    assert texts(chat, "tool_call") == ["- [x] Fix the total\n- [ ] Add a test (in progress)\n- [ ] Ship it"]


def test_a_session_that_names_no_owner_can_be_imported(home):
    path = home.write("copy.jsonl", as_lines({"type": "session_start", "id": ID, "title": "t"}, message("user", "Hi")))
    assert parse_imported("droid", path).only.external_id == ID


def test_chronicles_own_calls_are_recognised(home):
    assert is_chronicle_call(read(home, *call("chronicle___search_history", {"query": "cart"}, "3 hits")).messages[-1])


@pytest.mark.parametrize(
    ("header", "title"),
    [
        ({}, ""),
        ({"title": "[Fork] Fix the cart"}, ""),
        ({"title": "Fix the cart", "sessionTitle": "Cart rounding"}, "Cart rounding"),
    ],
)
def test_the_title_is_no_placeholder_or_copy(home, header, title):
    assert read(home, message("user", "Fix the cart"), **header).title == title


def test_a_copy_of_the_dialogue_for_another_provider_is_no_summary(home):
    kinds = ("llm_summary", "provider_switch_serialization")
    states = [{"type": "compaction_state", "summaryText": kind, "summaryKind": kind} for kind in kinds]
    assert texts(read(home, message("user", "Go"), *states), "summary") == ["llm_summary"]


@pytest.mark.parametrize(("header", "own"), [({}, 300), ({"forkedAtMessageId": "m1"}, 1300)])
def test_a_compactions_sequel_leaves_out_the_tokens_that_it_inherited(home, header, own):
    write(home, message("user", "One"), session=OTHER, tokens=1000, project="-home-dev-other")
    summary = {"type": "compaction_state", "summaryText": "So far."}
    write(home, summary, message("user", "Two"), tokens=1300, parent=OTHER, **header)
    [chat] = [each for each in parse_found("droid").conversations if each.continues == OTHER]
    assert [(each.input, each.output, each.cache_read, each.model) for each in chat.usage] == [
        (own, own // 10, own * 2, "glm-5")
    ]


def test_the_totals_of_several_models_name_none(home):
    replies = [message("assistant", f"I am {model}.", modelId=model) for model in ("glm-5", "claude-opus-4-5")]
    chat = read(home, *replies, tokens=1000)
    assert (chat.model, [each.model for each in chat.usage]) == ("claude-opus-4-5", [""])


def test_a_subagent_is_an_aside_of_its_caller(home):
    write(home, message("user", "Review the cart"), message("assistant", "All is well."), tokens=1000)
    work = message("user", "Check the tax"), message("assistant", "It is right.")
    write(home, *work, session=OTHER, callingSessionId=ID, callingToolUseId="t1", tokens=200, project="-home-dev-other")
    [chat] = home.conversations()
    assert [each["text"] for each in home.messages(chat["id"])] == ["Review the cart", "All is well."]
    assert "It is right." in [each["text"] for each in home.messages(chat["id"], "--all")]
    assert home.json("usage")["totals"]["input"] == 1200


def test_an_unused_session_is_no_problem_but_an_unknown_version_is(home):
    write(home, message("user", hookEventName="SessionStart", visibility="user_only"), {"type": "session_end"})
    assert vars(parse_found("droid")) == {"conversations": [], "problems": []}
    write(home, message("user", "Hello"), version=3)
    assert "unknown version 3" in parse_found("droid").problems[0].reason


@pytest.mark.process
@pytest.mark.skipif(sys.platform == "win32", reason="the script's commands are for a POSIX shell")
def test_a_fresh_conversation_and_its_fork_read_right(home):
    """Resuming needs an account. A fork takes the same id, and doesn't."""
    with ChatModel() as model:
        droid = Droid(home, model)
        cart = str(droid.folder / "cart.py")
        create = ToolCall("Create", {"file_path": cart, "content": "x = 1\n"})
        droid.ask("Fix the café cart", ["Looking.", droid.shell("true")], droid.shell("exit 3"), create, "Fixed.")
        chat = parse_found("droid").only
        droid.ask("Thanks", "You're welcome.", flags=("--fork", chat.external_id))

    assert dialogue(chat) == ["Fix the café cart", "Looking.", "Fixed."]
    outcomes = [(tool.command or tool.writes, tool.outcome) for tool in tools(chat)]
    assert outcomes == [("true", "ok"), ("exit 3", "failed"), ((cart,), "ok")]
    assert (chat.folder, chat.scripted) == (str(droid.folder), True)
    [fork] = [each for each in parse_found("droid").conversations if each.continues == chat.external_id]
    assert dialogue(fork) == [*dialogue(chat), "Thanks", "You're welcome."]
    counts = [(each.input, each.output, each.cache_read) for each in (*chat.usage, *fork.usage)]
    assert counts == [(1600, 280, 2400), (400, 70, 600)]
