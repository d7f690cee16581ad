import os
import sys

import pytest

from chronicle.clients.probe import StartError, probe

pytestmark = pytest.mark.process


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


def test_a_silent_server_times_out():
    with pytest.raises(StartError, match="no answer"):
        probe([sys.executable, "-c", "import sys; sys.stdin.read()"], {}, timeout=0.2)


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_a_server_that_ignores_its_input_is_not_left_running(home):
    code = "import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(60)"
    with pytest.raises(StartError, match="no answer"):
        probe([sys.executable, "-c", code], {}, timeout=0.2)
    with pytest.raises(ProcessLookupError):
        os.kill(int((home.path / "pid").read_text("utf-8")), 0)
