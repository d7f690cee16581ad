"""After `chronicle setup --yes`, the real clients use what it wrote. Each test skips if its program is missing."""

import re
import shutil
import subprocess

import pytest

from support.chat_clients import ChatModel, CopilotCli
from support.failures import ERROR, FIX, fail_again, remember_a_fix
from support.machines import wait_until
from support.real_clients import ClaudeCode, Codex, GeminiCli, MockModel
from support.snapshot import snapshot
from support.transcripts import an_hour_ago

pytestmark = pytest.mark.process(commands=[])


@pytest.fixture
def model():
    with MockModel() as running:
        yield running


@pytest.mark.parametrize("program", [ClaudeCode, Codex, GeminiCli])
def test_a_client_lists_the_server_uses_it_and_loses_it_on_removal(home, chronicle, model, program):
    client = program(home, model)
    home.codex_session("why does checkout time out?", "The pool was too small: vexmorin.")
    chronicle("setup", "--yes")

    assert "chronicle" in list_servers(client)
    if program is Codex:
        client.wait_for_server()
    client.ask("what was it?", client.chronicle("search_history", query="checkout"), "The pool.")
    assert "vexmorin" in model.last_request
    assert "chronicle-recall" in model.last_request

    chronicle("remove", "--all")
    assert "chronicle" not in list_servers(client)


def list_servers(client):
    command = [shutil.which(client.program), "mcp", "list"]
    options = {"stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT, "encoding": "utf-8", "timeout": 300}
    return subprocess.check_output(command, env=client.env, cwd=client.folder, **options)


class OpenCode:
    program = "opencode"

    def __init__(self, home):
        quiet = ("OPENCODE_DISABLE_AUTOUPDATE", "OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_DEFAULT_PLUGINS")
        self.env, self.folder = home.env | dict.fromkeys(quiet, "1"), home.path


@pytest.mark.skipif(not shutil.which("opencode"), reason="opencode is not on the PATH")
def test_opencode_connects_to_the_server(home, chronicle):
    settings = '{\n  // Mine\n  "$schema": "https://opencode.ai/config.json",\n}\n'
    file = home.write(".config/opencode/opencode.jsonc", settings)
    chronicle("setup", "--yes")
    assert re.search(r"chronicle\W+(\d+m)?connected", list_servers(OpenCode(home)))
    chronicle("remove", "--all")
    assert file.read_text("utf-8") == settings


@pytest.mark.parametrize("program", [ClaudeCode, Codex, GeminiCli])
def test_files_that_a_client_wrote_itself_are_restored_by_removal(home, chronicle, model, program):
    program(home, model).run("mcp", "add", *([] if program is Codex else ["-s", "user"]), "other", "other-server")
    before = snapshot(home)
    chronicle("setup", "--yes")
    assert snapshot(home) != before
    chronicle("remove", "--all")
    assert snapshot(home) == before


@pytest.mark.parametrize("program", [ClaudeCode, Codex, GeminiCli])
def test_the_hooks_context_reaches_the_model(home, chronicle, model, program):
    client = program(home, model)
    home.codex_session("migrate the quorbalt tables", "Half done.", folder=client.folder, start=an_hour_ago())
    chronicle("setup", "--yes")
    client.ask("hello", "Hello.", flags=client.trust_hooks)
    assert "quorbalt" in model.last_request


@pytest.mark.parametrize("program", [ClaudeCode, Codex, GeminiCli])
def test_a_conversation_is_archived_when_it_ends(home, chronicle, model, program):
    client = program(home, model)
    chronicle("add", client.program, "--hooks")
    client.ask("remember the quorbalt", "Noted.", flags=client.trust_hooks)
    wait_until(lambda: "Noted." in chronicle("search", "noted", "--no-sync"))


@pytest.mark.parametrize("pipe", ["", "2>&1 | tail -5"], ids=["plain", "behind a pipe"])
@pytest.mark.parametrize("program", [ClaudeCode, Codex, GeminiCli, CopilotCli])
def test_a_failed_commands_fix_reaches_the_model_and_is_not_archived(home, chronicle, program, pipe):
    with ChatModel() if program is CopilotCli else MockModel() as model:
        client = program(home, model)
        remember_a_fix(home, client.folder)
        chronicle("add", "claude", client.program, "--hooks")  # Some clients read Claude Code's settings too.
        client.ask("try it", fail_again(client, pipe), "It broke.", flags=client.trust_hooks)
    assert [request.count(FIX) for request in model.requests] == [0, 1]

    [hit] = home.search("broke")
    archived = "\n".join(message["text"] for message in home.messages(hit["id"], "--all"))
    assert (ERROR in archived, FIX in archived) == (True, False)


def test_copilot_cli_is_briefed_at_the_start_and_archived_at_the_end(home, chronicle):
    with ChatModel() as model:
        client = CopilotCli(home, model)
        home.codex_session("migrate the quorbalt tables", "Half done.", folder=client.folder, start=an_hour_ago())
        chronicle("setup", "--yes")
        client.ask("hello", "Noted.")
    assert model.last_request.count("migrate the quorbalt") == 1
    wait_until(lambda: "Noted." in chronicle("search", "noted", "--no-sync"))
    assert len(home.search("quorbalt")) == 1


@pytest.mark.parametrize("program", [ClaudeCode, Codex, GeminiCli])
def test_what_a_prompt_recalls_reaches_the_model_and_is_not_archived(home, chronicle, model, program):
    client = program(home, model)
    for request in ("Paginate the customer search.", "Translate the welcome email.", "Rotate the signing keys."):
        home.codex_session(request, "Done.", folder=client.folder)
    answer = "`roundHalfEven` rounded each line of the invoice export: vexmorin."
    home.codex_session("The ledger export is a cent short.", answer, folder=client.folder)
    chronicle("sync")
    chronicle("add", client.program, "--prompt-recall")
    prompt = "Why did we change roundHalfEven in the ledger invoice export earlier?"
    client.ask(prompt, "Noted.", flags=client.trust_hooks)
    assert "vexmorin" in model.last_request
    [hit] = home.search("noted")
    assert [message["text"] for message in home.messages(hit["id"], "--all")] == [prompt, "Noted."]
