"""Crush's projects, prompts, questions and outcomes."""

import json

import pytest

from chronicle.sources.registry import source
from support.databases import Crush
from support.parsing import dialogue, parse_found, tools


def step(name, arguments, text, **result):
    call = {"id": "c1", "name": name, "input": json.dumps(arguments)}
    return ("assistant", "tool_call", call), ("tool", "tool_result", {"tool_call_id": "c1", "content": text} | result)


def test_each_listed_database_has_its_project_and_a_missing_one_is_no_problem(home):
    Crush(home, "shop").session("a", "Fix the cart")
    Crush(home, "blog", str(home.path / "elsewhere")).session("b", "Write a post")
    Crush(home, "gone").path.unlink()
    parsed = parse_found("crush")
    assert [chat.folder for chat in parsed.conversations] == [str(home.path / "shop"), str(home.path / "blog")]
    assert parsed.problems == []


def test_a_damaged_list_is_reported_and_a_project_can_be_given_instead(home):
    Crush(home, "shop").session("a", "Fix the cart")
    home.write(".local/share/crush/projects.json", "{")
    assert "no list of projects" in parse_found("crush").problems[0].reason
    assert parse_found("crush", home.path / "shop").only.folder == str(home.path / "shop")


def test_the_database_of_the_app_that_crush_grew_out_of_is_not_claimed(home):
    crush = Crush(home)
    crush.run("ALTER TABLE messages DROP provider")
    assert source("crush").detect(crush.path) is None


def test_a_skill_and_a_shell_escape_read_as_typed(home):
    skill = "<loaded_skill>\n  <name>tidy</name>\n  <instructions>Be neat.</instructions>\n</loaded_skill>"
    Crush(home).session("a", skill, ("user", "shell_command", {"command": "make", "output": "no", "exit_code": 2}))
    chat = parse_found("crush").only
    assert (dialogue(chat), tools(chat)[0].outcome) == (["/tidy", "!make"], "failed")


def test_answers_are_dialogue_with_the_labels_that_the_user_saw(home):
    questions = [
        {"question": "Which?", "choices": [{"id": "e", "label": "Euro"}]},
        {"question": "Why?"},
        {"question": "Round?"},
    ]
    listing = (
        'Q1: Which?\nUser selected: ["e"]\nUser provided: or pounds\n\n'
        "Q2: Why?\nUser skipped this question\n\nQ3: Round?\nUser answered: yes"
    )
    Crush(home).session("a", "Go", *step("question", {"questions": questions}, listing))
    assert dialogue(parse_found("crush").only) == ["Go", "Which?", "Euro\nor pounds", "Round?", "yes"]


@pytest.mark.parametrize(
    ("text", "is_error", "outcome"),
    [
        ("no output", False, "ok"),
        ("\nexit status 2\nExit code 2\n\n<cwd>/shop</cwd>\nA hook's note", False, "failed"),
        ("\nCommand was aborted before completion\n\n<cwd>/shop</cwd>", False, "unknown"),
        ("Command is taking longer than expected and has been moved to background.", False, "unknown"),
        ("Tool call blocked by hook. Reason: no", True, "declined"),
        ("User denied permission", True, "declined"),
        ('\ncommand is not allowed for security reasons: "curl"\nExit code 1', False, "declined"),
        ("There was an error while executing the tool", True, "unknown"),
    ],
)
def test_a_commands_outcome(home, text, is_error, outcome):
    Crush(home).session("a", "Build", *step("bash", {"command": "make"}, text, is_error=is_error))
    assert tools(parse_found("crush").only)[0].outcome == outcome


@pytest.mark.parametrize("printed", ["", "Built\n"])
def test_a_command_with_one_banned_step_is_neither_failed_nor_declined(home, printed):
    text = f'{printed}\ncommand is not allowed for security reasons: "curl"\nExit code 1'
    Crush(home).session("a", "Build", *step("bash", {"command": "make && curl localhost"}, text))
    assert tools(parse_found("crush").only)[0].outcome == "unknown"


def test_the_session_that_writes_a_title_is_left_out(home):
    crush = Crush(home)
    crush.session("a", "Fix the cart")
    crush.session("title-a", "Generate a title", parent_session_id="a")
    assert [message.text for message in parse_found("crush").only.messages] == ["Fix the cart"]


def test_a_summary_that_only_its_session_names_is_not_dialogue(home):
    Crush(home).session("a", "Fix the cart", "So far.", summary_message_id="a1")
    assert [message.kind for message in parse_found("crush").only.messages] == ["text", "summary"]


@pytest.mark.parametrize("text", ["Exit code 2\n\n<cwd>/shop</cwd>", "No rule\nExit code 2\n<cwd>/shop</cwd>"])
def test_an_exit_code_counts_whatever_the_blank_lines_around_it(home, text):
    Crush(home).session("a", "Build", *step("bash", {"command": "make"}, text))
    assert tools(parse_found("crush").only)[0].outcome == "failed"


def test_the_resume_command_runs_in_the_project(home):
    Crush(home, "shop").session("a1b2", "Fix the cart")
    command = home.json("resume", home.conversations()[0]["id"])["command"]
    assert str(home.path / "shop") in command
    assert command.endswith("crush --session a1b2")
