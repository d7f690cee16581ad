import subprocess
import sys

import pytest

from chronicle.clients.status import client_statuses


@pytest.fixture(autouse=True)
def _no_clients_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", "")


def status_of(home, entry, name="chronicle"):
    home.write(".cursor/mcp.json", {"mcpServers": {name: entry}})
    (status,) = client_statuses()
    return status


@pytest.mark.process(commands=[])
def test_an_entry_that_add_wrote_really_starts(home, chronicle):
    chronicle("add", "codex", "opencode", "--hooks")
    (home.path / ".kiro").mkdir()
    statuses = client_statuses()
    assert [(status.name, status.state, status.hooks) for status in statuses] == [
        ("codex", "works", True),
        ("opencode", "works", False),
        ("kiro", "absent", False),
    ]
    assert statuses[2].remedy == "Run `chronicle add kiro`."


def test_an_entry_whose_program_is_gone_says_how_to_fix_it(home):
    status = status_of(home, {"command": str(home.path / "gone/chronicle"), "args": ["serve"]})
    assert (status.state, status.remedy) == ("broken", "Run `chronicle add cursor`.")
    assert "can't be run" in status.detail


@pytest.mark.parametrize("args", [["--from", "chronicle-mcp-server", "chronicle"], ["chronicle-mcp-server@latest"]])
def test_an_entry_that_would_fetch_the_other_package_is_not_started(home, args):
    assert "another project's package" in status_of(home, {"command": "uvx", "args": args}, "chronicle-mcp").detail


@pytest.mark.process
def test_the_sdk_is_not_imported_until_a_server_is_started():
    code = "import sys, chronicle.clients.status; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
