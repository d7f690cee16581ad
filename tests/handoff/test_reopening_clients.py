"""`resume --restore` and `resume --in` with the real apps. Each test skips if its app is not installed."""

import json
import os
from itertools import pairwise

import pytest

from support.real_clients import ClaudeCode, Codex, GeminiCli, MockModel
from support.reopening import texts
from support.transcripts import Call, Run, Thinking

pytestmark = pytest.mark.process(commands=[])

NAMES = {ClaudeCode: "claude-code", Codex: "codex"}


@pytest.fixture
def model():
    with MockModel() as running:
        yield running


def resume(client, session, prompt, *replies):
    client.ask(prompt, *replies, flags=["--resume" if isinstance(client, ClaudeCode) else "resume", session])


def delete_transcripts(home):
    for path in (*home.path.glob(".claude/projects/*/*.jsonl"), *home.path.glob(".codex/sessions/**/*.jsonl")):
        path.unlink()


def assert_well_formed(request):
    """The mock takes anything, so check here what the real APIs insist on."""
    body = json.loads(request)
    if "input" in body:
        calls, outputs = (
            [item["call_id"] for item in body["input"] if item["type"].endswith(ending)]
            for ending in ("_call", "_call_output")
        )
        assert calls == outputs
        assert all(item["type"] != "reasoning" for item in body["input"])
        return
    messages = [each for each in body["messages"] if each["role"] != "system"]
    assert messages[0]["role"] == messages[-1]["role"] == "user"
    for first, second in pairwise(messages):
        assert first["role"] != second["role"]
        asked, answered = ([] if isinstance(each["content"], str) else each["content"] for each in (first, second))
        assert [each["id"] for each in asked if each["type"] == "tool_use"] == [
            each["tool_use_id"] for each in answered if each["type"] == "tool_result"
        ]
        assert all(each["type"] != "thinking" and each.get("text") != "" for each in asked)


@pytest.mark.parametrize("app", NAMES)
def test_an_app_resumes_the_transcript_that_it_deleted_twice(home, model, app):
    client = app(home, model)
    client.ask("The vault is called brenmoor.", client.shell("echo $((6 * 1207))"), "Noted.")
    [before] = home.conversations()
    original = home.messages(before["id"], "--all")

    for prompt in ("Which vault?", "Which vault, again?"):
        home.run("sync")
        delete_transcripts(home)
        resume(client, home.json("resume", before["id"], "--restore")["session_id"], prompt, "Noted.")
        assert all(part in model.last_request for part in ("The vault is called brenmoor.", "7242", "Which vault?"))
        assert_well_formed(model.last_request)

    [after] = home.conversations()
    messages = home.messages(after["id"], "--all")
    assert messages[: len(original)] == original
    assert [each["text"] for each in messages[len(original) :]] == [
        *("Which vault?", "Noted.", "Which vault, again?", "Noted.")
    ]


@pytest.mark.parametrize("app", NAMES)
def test_an_app_continues_the_other_ones_conversation(home, model, app):
    client = app(home, model)
    write = home.codex_session if app is ClaudeCode else home.claude_session
    steps = "Charge a fee on late refunds.", Thinking("Hmm."), Call("odd tool!", {}), "It is two euros.", "Test it."
    write(*steps, Run("pytest", "1 failed: waiver", failed=True), folder=client.folder)
    [old] = home.conversations()

    session = home.json("resume", old["id"], "--in", NAMES[app])["session_id"]
    resume(client, session, "Now the waiver.", "Added.")

    assert all(part in model.last_request for part in ("Charge a fee", "It is two euros.", "1 failed: waiver"))
    assert_well_formed(model.last_request)
    assert texts(home, session) == [f"Continues conversation {old['id']}", "Now the waiver.", "Added."]
    assert [each["thread"] for each in home.conversations()] == [old["id"]] * 2


@pytest.mark.parametrize("app", NAMES)
def test_a_fork_of_a_restored_conversation_is_joined_to_it_without_the_copy(home, model, app):
    client = app(home, model)
    write = home.claude_session if app is ClaudeCode else home.codex_session
    write("The vault is called brenmoor.", "Noted.", folder=client.folder)
    [old] = home.conversations()
    delete_transcripts(home)
    session = home.json("resume", old["id"], "--restore")["session_id"]

    flags = ["--resume", session, "--fork-session"] if app is ClaudeCode else ["fork", session]
    client.ask("Try another name.", "Tried.", flags=flags)

    fork, _ = home.conversations()
    assert "The vault is called brenmoor." in model.last_request
    assert fork["thread"] == old["id"]
    assert texts(home, fork["id"])[1:] == ["Try another name.", "Tried."]


@pytest.mark.skipif(os.name == "nt", reason="It needs a pseudo-terminal.")
@pytest.mark.parametrize("flags", [["--restore"], ["--in", "codex"]])
def test_codex_opens_it_in_a_terminal(home, model, flags):
    """Unlike `codex exec`, this needs the header to name a provider, and the file to be where Codex's database says."""
    from support.terminal import ENTER, Terminal

    codex = Codex(home, model)
    codex.ask("The vault is called brenmoor.", "Noted.")
    [old] = home.conversations()
    delete_transcripts(home)
    with (home.path / ".codex/config.toml").open("a", encoding="utf-8") as config:
        config.write(f'projects."{codex.folder}".trust_level = "trusted"\n')
    model.requests.clear()
    model.replies.extend(["The same one."] * 2)  # It also asks for a title.

    # In another time zone, a file that is named after the present can't get the original's name by chance.
    with Terminal(home, "resume", old["id"], *flags, "--run", env=codex.env | {"TZ": "EST5"}) as terminal:
        terminal.answer("Noted.", "\x1b[200~Which vault?\x1b[201~")  # Pasted: after fast typing, Enter adds a line.
        terminal.answer("Which vault?", ENTER)
        terminal.wait_for("The same one.")

    assert any("brenmoor" in request and "Which vault?" in request for request in model.requests)


def test_claude_code_compacts_a_restored_conversation(home, model):
    claude = ClaudeCode(home, model, home.path / ("café " + "long-" * 45))
    home.claude_session("The vault is called brenmoor.", "Noted.", folder="/gone")
    [old] = home.conversations()
    delete_transcripts(home)
    session = home.json("resume", old["id"], "--restore", cwd=claude.folder)["session_id"]

    resume(claude, session, "/compact", "<summary>A vault was named.</summary>")
    resume(claude, session, "Which vault?", "Let me look.")

    said = ["The vault is called brenmoor.", "Noted.", "/compact", "Which vault?", "Let me look."]
    assert texts(home, old["id"]) == said


def test_gemini_gets_the_digest_and_not_the_files_that_it_mentions(home, model):
    gemini = GeminiCli(home, model)
    home.write("shop/notes.txt", "what the file says")
    home.claude_session("Charge a fee as in @notes.txt please.", "It is two euros.", folder=gemini.folder)
    [old] = home.conversations()

    gemini.ask(home.json("resume", old["id"], "--in", "gemini")["prompt"], "The fee is in place.")

    assert "It is two euros." in model.last_request
    assert "what the file says" not in model.last_request
    new, _ = home.conversations()
    assert new["thread"] == old["id"]
    assert texts(home, new["id"]) == [f"Continues conversation {old['id']}", "The fee is in place."]
