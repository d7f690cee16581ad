"""No tool on the hub writes, or reads a path that a caller names."""

import builtins
import io
import itertools
import os
import threading

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client

from chronicle import settings
from chronicle.archive.database import connect
from chronicle.ingest.sync import sync
from chronicle.server.http import HttpServer
from support.agent import Agent
from support.transcripts import Edit, Run

SELECTORS = ("method", "view_type", "insight_type", "op_type")


@pytest.fixture
def named(home):
    """A project on the hub's own disk."""
    home.write("named/.git/config", "")
    home.write("named/fee.py", "FEE = 2\n")
    return home.path / "named"


@pytest.fixture
def agent(home, named):
    home.claude_session("fix the fee", Edit(named / "fee.py", "FEE = 1", "FEE = 2"), Run("ls"), "Done.", folder=named)
    home.codex_session("a chat in no folder", "Yes.", folder="")
    sync(settings.load())
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(HttpServer(settings.load()))) as client,
    ):
        yield Agent(portal, client)


def state(home):
    """What a write would change: the conversations' hashes, and the times of all other files."""
    with connect(settings.load()) as db:
        rows = db.execute("SELECT id, digest FROM conversations").fetchall()
    files = (path for path in home.path.rglob("*") if path.is_file() and not path.name.startswith("chronicle.db"))
    return rows, {path: path.stat().st_mtime_ns for path in files}


def test_only_reading_operations_are_offered(agent):
    tools = agent.ask("list_tools").tools
    assert {tool.name: tool.annotations.read_only_hint for tool in tools} == dict.fromkeys(
        ("search_history", "get_chat_logs", "compile_project_insights", "maintain_storage"), True
    )
    assert "There is no tool" in agent.error("sync_workspace_data", source_type="local_path", payload="named/fee.py")
    assert "There is no tool" in agent.error("get_handoff_status")
    assert "Use one of: stats" in agent.error("maintain_storage", op_type="configure")
    for insight in ("project_brief", "knowledge"):
        assert "Use one of: action_items" in agent.error("compile_project_insights", insight_type=insight)
    assert agent.json("maintain_storage", op_type="stats")["conversations"] == 2


def test_no_operation_writes_or_looks_at_a_path_that_it_is_given(home, named, agent, monkeypatch):
    before, looked_at, answered = state(home), set(), set()

    def spy_on(function):
        def spy(path=".", *args, **options):
            # A sync may look there, because some apps keep their history in the project's folder.
            if threading.current_thread().name != "sync" and "named" in str(path).split(os.sep):
                looked_at.add((operation, str(path)))
            return function(path, *args, **options)

        return spy

    paths = [str(named), f"{named / 'fee.py'}:1", "./named/fee.py:1"]
    with monkeypatch.context() as patch:
        for module, name in [(builtins, "open"), (io, "open"), *((os, name) for name in ("stat", "lstat", "scandir"))]:
            patch.setattr(module, name, spy_on(getattr(module, name)))
        for tool in agent.ask("list_tools").tools:
            properties = tool.input_schema["properties"]
            [selector] = properties.keys() & SELECTORS
            texts = [name for name, schema in properties.items() if schema["type"] == "string" and "enum" not in schema]
            for operation, argument, path in itertools.product(properties[selector]["enum"], texts, paths):
                usual = {"query": "fee", "chat_id": "latest", "since": "2020-01-01"}
                arguments = {name: usual[name] for name in usual.keys() & properties.keys()}
                if not agent.ask("call_tool", tool.name, arguments | {selector: operation, argument: path}).is_error:
                    answered.add(operation)
    assert looked_at == set()
    assert state(home) == before
    assert answered >= {"semantic", "grep", "fix", "blame", "content", "handoff", "action_items", "stats"}


def test_what_is_private_on_the_hub_is_not_served(home, agent):
    assert agent.search("fee")
    home.write(".chronicle/settings.toml", 'private_folders = ["~/named"]\n')
    assert agent.search("fee") == []
