"""What clients are offered, and how the process behaves."""

import json
import signal
import subprocess
import sys

import pytest

from support.home import COMMAND

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
NO_NETWORK = """
import sys

def refuse(event, args):
    is_inet = event == "socket.__new__" and args[1] in (2, 10, 30) and sys.platform != "win32"
    is_remote = event == "socket.connect" and isinstance(args[1], tuple) and args[1][0] not in ("127.0.0.1", "::1")
    if is_inet or is_remote or event in ("socket.getaddrinfo", "socket.gethostbyname"):
        open(__file__ + ".touched", "w").close()

sys.addaudithook(refuse)
"""


def test_tools_are_few_flat_described_and_small(agent):
    tools = agent.ask("list_tools").tools
    listed = [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools]
    assert len(tools) == 8
    assert len(json.dumps(listed, separators=(",", ":"))) <= 9000
    for tool in tools:
        assert (bool(tool.title), bool(tool.description), tool.output_schema) == (True, True, None)
        assert tool.annotations.open_world_hint is False
        for described in tool.input_schema["properties"].values():
            assert described["description"]
            assert isinstance(described["type"], str)
            assert described["type"] != "array" or described["items"]["type"]
            assert not described.keys() & {"anyOf", "oneOf", "$ref"}
    assert tools[0].meta == {"anthropic/alwaysLoad": True}
    assert "search_history" in agent.client.instructions[:250]


def test_prompts_and_resources(home):
    home.claude_session("the tax bug", "ok")
    with home.agent() as agent:
        assert {each.name for each in agent.ask("list_prompts").prompts} == {"start_session", "recall_past_work"}
        [message] = agent.ask("get_prompt", "recall_past_work", {"topic": "the {tax} bug"}).messages
        assert (message.role, "the {tax} bug" in message.content.text) == ("user", True)
        assert "get_handoff_status" in agent.ask("get_prompt", "start_session").messages[0].content.text
        assert "the tax bug" in agent.ask("read_resource", "chronicle://chats").contents[0].text
        assert json.loads(agent.ask("read_resource", "chronicle://capabilities").contents[0].text)["total_tools"] == 8


@pytest.mark.process
@pytest.mark.parametrize("ending", ["stdin closes", "SIGINT", "SIGTERM"])
def test_the_bare_command_serves_and_ends_when_told(home, ending):
    if ending != "stdin closes" and sys.platform == "win32":
        pytest.skip("Windows has no such signals")
    with subprocess.Popen([COMMAND], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as server:
        print(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}),
            file=server.stdin,
            flush=True,
        )
        assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "Chronicle MCP"
        if ending == "stdin closes":
            server.stdin.close()
        else:
            server.send_signal(getattr(signal, ending))
        assert server.wait(60) == (0 if ending == "stdin closes" else -getattr(signal, ending))


@pytest.mark.process
def test_serving_syncing_and_searching_open_no_network_connection(home, chronicle):
    touched = home.write("guard/sitecustomize.py", NO_NETWORK).with_suffix(".py.touched")
    env = {"PYTHONPATH": str(touched.parent)}
    home.claude_session("see https://example.com/page", "ok")
    chronicle("sync", env=env)
    assert home.search("page", env=env)
    with home.agent(env=env) as agent:
        assert "example.com" in agent.call("get_chat_logs", chat_id=agent.search("page")[0]["id"], query="page")
    assert not touched.exists()
    subprocess.run(
        [sys.executable, "-c", "import socket; socket.getaddrinfo('127.0.0.1', 1)"], env=home.env | env, check=True
    )
    assert touched.exists()  # The guard does notice.
