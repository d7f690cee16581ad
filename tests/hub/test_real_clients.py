"""The real Claude Code and Codex search a hub, registered by the very commands of the manual."""

import shlex
from pathlib import Path

import pytest

from support.machines import WITH_TOKEN, hub, machine
from support.real_clients import ClaudeCode, Codex, MockModel

pytestmark = pytest.mark.process(commands=[])

MANUAL = Path(__file__).parents[2] / "docs/machines.md"


@pytest.mark.parametrize("client", [ClaudeCode, Codex])
def test_an_agent_searches_the_hub(home, tmp_path, client):
    [line] = [each for each in MANUAL.read_text("utf-8").splitlines() if each.startswith(f"{client.program} mcp add")]
    with MockModel() as model:
        app, far = client(home, model), machine(tmp_path, "hub")
        far.codex_session("why do webhook retries pile up?", "The backoff never grows.")
        far.run("sync")
        app.env |= WITH_TOKEN
        with hub(far) as server:
            line = line.replace("https://hub.example.com", server.url).replace("chronicle-hub", "chronicle")
            app.run(*shlex.split(line)[1:])
            if client is Codex:
                app.wait_for_server()
            app.ask("What did we find?", app.chronicle("search_history", query="webhook retries"), "Found it.")
        assert "The backoff never grows." in str(model.last_request)
