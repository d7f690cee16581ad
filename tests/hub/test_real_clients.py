"""The real Claude Code and Codex search a hub, after being set up with the commands in the docs."""

import shlex
from pathlib import Path

import pytest

from support.machines import WITH_TOKEN, hub, machine
from support.real_clients import ClaudeCode, Codex, MockModel

pytestmark = pytest.mark.process(commands=[])

DOCS = Path(__file__).parents[2] / "docs/machines.md"


@pytest.mark.parametrize("client", [ClaudeCode, Codex])
def test_an_agent_searches_the_hub(home, tmp_path, client):
    [line] = [text for text in DOCS.read_text("utf-8").splitlines() if text.startswith(f"{client.program} mcp add")]
    with MockModel() as model:
        app, hub_home = client(home, model), machine(tmp_path, "hub")
        hub_home.codex_session("why do webhook retries pile up?", "The backoff never grows.")
        hub_home.run("sync")
        app.env |= WITH_TOKEN
        with hub(hub_home) as server:
            line = line.replace("https://hub.example.com", server.url).replace("chronicle-hub", "chronicle")
            app.run(*shlex.split(line)[1:])
            if client is Codex:
                app.wait_for_server()
            app.ask("What did we find?", app.chronicle("search_history", query="webhook retries"), "Found it.")
        assert "The backoff never grows." in str(model.last_request)
