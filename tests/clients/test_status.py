import os
import subprocess
import sys

import pytest

from chronicle.clients.probe import StartError, probe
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
    assert [(each.name, each.state, each.hooks) for each in statuses] == [
        ("codex", "works", True),
        ("opencode", "works", False),
        ("kiro", "absent", False),
    ]
    assert statuses[2].mend == "Run `chronicle add kiro`."


def test_an_entry_whose_program_is_gone_says_how_to_mend_it(home):
    status = status_of(home, {"command": str(home.path / "gone/chronicle"), "args": ["serve"]})
    assert (status.state, status.mend) == ("broken", "Run `chronicle add cursor`.")
    assert "can't be run" in status.detail


@pytest.mark.parametrize("args", [["--from", "chronicle-mcp-server", "chronicle"], ["chronicle-mcp-server@latest"]])
def test_an_entry_that_would_fetch_the_other_package_is_not_started(home, args):
    assert "another project's package" in status_of(home, {"command": "uvx", "args": args}, "chronicle-mcp").detail


@pytest.mark.process
@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("raise SystemExit('No module named mcp')", "stopped before listing its tools: No module named mcp"),
        ("input(); print('Welcome!')", "not an MCP server's answer"),
        ('input(); print(\'{"jsonrpc": "2.0", "id": 1, "result": {}}\', flush=True); input()', "not an MCP"),
    ],
)
def test_a_server_that_fails_says_why(code, reason, capfd):
    with pytest.raises(StartError, match=reason):
        probe([sys.executable, "-c", code], {})
    assert capfd.readouterr().err == ""


@pytest.mark.process
def test_a_silent_server_is_given_up_on():
    with pytest.raises(StartError, match="no answer"):
        probe([sys.executable, "-c", "import sys; sys.stdin.read()"], {}, timeout=0.2)


@pytest.mark.process
@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_a_server_that_ignores_its_input_is_not_left_running(home):
    code = "import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(60)"
    with pytest.raises(StartError, match="no answer"):
        probe([sys.executable, "-c", code], {}, timeout=0.2)
    with pytest.raises(ProcessLookupError):
        os.kill(int((home.path / "pid").read_text("utf-8")), 0)


@pytest.mark.process
def test_looking_at_clients_never_imports_the_sdk():
    code = "import sys, chronicle.clients.status; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
