"""The real clients install the repository as a plugin. Each test skips if its program is missing."""

import re
import shutil
import subprocess
from datetime import UTC, datetime

import pytest

from support.failures import FIX, fail_again, remember_a_fix
from support.machines import wait_until
from support.plugin import copy_repository, put_on_path
from support.real_clients import ClaudeCode, Codex, GeminiCli, MockModel
from support.transcripts import an_hour_ago

pytestmark = pytest.mark.process(commands=[])


@pytest.fixture(params=[ClaudeCode, Codex, GeminiCli])
def client(request, home, monkeypatch):
    put_on_path(home, monkeypatch)
    with MockModel() as model:
        client = request.param(home, model)
        home.codex_session("migrate the quorbalt tables", "Half done.", folder=client.folder, start=an_hour_ago())
        yield client


def what_the_model_gets(client):
    """How many briefings it is given, and by how many names it can search."""
    client.ask("hello", client.once_connected("Hello."), flags=client.trust_hooks)
    request = client.model.last_request
    return request.count("migrate the quorbalt"), len(set(re.findall(r"mcp_\w+_search_history", request)))


def test_the_plugin_brings_the_server_the_hooks_and_the_skill(home, chronicle, client):
    client.install_plugin(copy_repository(home))
    remember_a_fix(home, client.folder)
    search = client.chronicle("search_history", query="quorbalt tables")
    client.ask("hello", client.once_connected(fail_again(client)), search, "All well.", flags=client.trust_hooks)

    start, *_, failed, searched = client.model.requests
    assert "chronicle-recall" in start
    assert "quorbalt" in start
    assert (FIX in start, FIX in failed) == (False, True)
    assert searched.count("quorbalt") > failed.count("quorbalt") + 1
    wait_until(lambda: "All well." in chronicle("search", "well", "--no-sync"))


def test_setup_after_the_plugin_adds_nothing_until_the_plugin_is_gone(home, chronicle, client):
    client.install_plugin(copy_repository(home))
    assert "If you turn it off" in chronicle("add", client.program, "--hooks", "--skill")
    assert what_the_model_gets(client) == (1, 1)

    client.remove_plugin()
    assert "hooks added" in chronicle("add", client.program, "--hooks")


def test_the_plugin_after_setup_doubles_nothing_and_can_be_removed(home, chronicle, client):
    chronicle("add", client.program, "--hooks")
    client.install_plugin(copy_repository(home))
    chronicle("add", client.program, "--hooks")
    assert what_the_model_gets(client) == (1, 1)

    client.remove_plugin()
    assert what_the_model_gets(client) == (1, 1)


@pytest.mark.parametrize("client", [ClaudeCode], indirect=True)
def test_setup_takes_over_when_the_clone_that_claude_code_runs_is_deleted(home, chronicle, client):
    clone = copy_repository(home)
    client.install_plugin(clone)
    shutil.rmtree(clone)
    chronicle("add", client.program, "--hooks")
    assert what_the_model_gets(client) == (1, 1)


@pytest.mark.parametrize("client", [Codex], indirect=True)
def test_in_codex_the_server_knows_the_project(home, client):
    subprocess.run(["git", "init", "--quiet"], cwd=client.folder, check=True)
    home.codex_session(
        "write the vexmorin post", "Done.", folder=home.path / "blog", start=datetime.now(UTC).isoformat()
    )
    client.install_plugin(copy_repository(home))
    client.ask("hello", client.once_connected(client.chronicle("get_chat_logs", chat_id="latest")), "Hello.")
    assert ("quorbalt" in client.model.last_request, "vexmorin" in client.model.last_request) == (True, False)
