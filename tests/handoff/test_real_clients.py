"""Each test skips if its app is not installed."""

import json
import uuid

import pytest

from support.home import COMMAND
from support.machines import wait_until
from support.real_clients import ClaudeCode, Codex, GeminiCli, MockModel, Script

pytestmark = pytest.mark.process(commands=[])


@pytest.fixture
def model():
    with MockModel() as running:
        yield running


def test_work_begun_in_codex_is_continued_in_claude_code_from_one_call(home, model):
    codex, claude = Codex(home, model), ClaudeCode(home, model)
    patch = json.dumps("*** Begin Patch\n*** Add File: fee.py\n+FEE = 2\n*** End Patch")
    edit = Script(f"text(await tools.apply_patch({patch}))")
    codex.ask("Charge a fee on late refunds.", edit, codex.shell("python3 missing.py"), "Next I write the waiver.")
    claude.add_server(COMMAND, "serve")
    claude.ask("carry on", claude.chronicle("get_chat_logs", chat_id="latest", view_type="handoff"), "On it.")
    for part in (
        "Charge a fee on late refunds.",
        "fee.py",
        "(failed): $ python3 missing.py",
        "Next I write the waiver.",
    ):
        assert part in model.last_request


@pytest.mark.parametrize("app", [ClaudeCode, Codex])
def test_current_is_the_calling_conversation(home, model, app):
    client = app(home, model)
    client.add_server(COMMAND, "serve")
    client.ask("An earlier topic.", "Noted.")

    def read_current():
        # Claude Code buffers its transcript, and a model that answers at once would outrun the write.
        wait_until(lambda: any(b"brenmoor" in path.read_bytes() for path in home.path.rglob("*.jsonl")), 10)
        return client.chronicle("get_chat_logs", chat_id="current")

    client.ask("The vault is called brenmoor.", read_current, "Seen.")
    assert "[1] U: The vault is called brenmoor." in model.last_request


def test_claude_codes_hooks_archive_and_reach_the_model(home, model):
    claude, session = ClaudeCode(home, model), str(uuid.uuid4())
    home.codex_session("Charge a fee on late refunds.", "Begun.", folder=claude.folder)
    home.run("sync")
    hooks = [{"hooks": [{"type": "command", "command": f'"{COMMAND}" hook', "timeout": 10}]}]
    home.write(".claude/settings.json", {"hooks": dict.fromkeys(("SessionStart", "PreCompact", "SessionEnd"), hooks)})

    claude.ask("The vault is called brenmoor.", "Noted.", flags=["--session-id", session])
    assert "Charge a fee on late refunds." in model.last_request

    claude.ask("/compact", "<summary>A vault was named.</summary>", flags=["--resume", session])
    claude.ask("Which vault?", "Let me look.", flags=["--resume", session])
    assert "messages 1-2 of this conversation" in model.last_request
    assert [each["text"] for each in home.messages(session, "--no-sync")[:2]] == [
        "The vault is called brenmoor.",
        "Noted.",
    ]


@pytest.mark.parametrize(
    ("app", "file", "at_prompt"),
    [(ClaudeCode, ".claude/settings.json", "UserPromptSubmit"), (GeminiCli, ".gemini/settings.json", "BeforeAgent")],
)
def test_the_briefing_and_recall_reach_the_model_but_not_the_archive(home, model, app, file, at_prompt):
    client, prompt = app(home, model), "Why was the ledger export a cent short on invoices?"
    ledger = "The ledger export is a cent short on large invoices.", "It rounded each line."
    home.codex_session(*ledger, "Never use floats.", "Agreed.", folder=client.folder)
    home.run("sync")
    hooks = [{"hooks": [{"type": "command", "command": f'"{COMMAND}" hook'}]}]
    own = json.loads((home.path / file).read_bytes()) if (home.path / file).exists() else {}
    home.write(file, own | {"hooks": dict.fromkeys(("SessionStart", at_prompt), hooks)})

    client.ask(prompt, "It was rounding.")
    assert all(each in model.last_request for each in ("The user ruled out", "may bear on this prompt"))
    newest = home.conversations()[0]["id"]
    assert [each["text"] for each in home.messages(newest, "--all")] == [prompt, "It was rounding."]
