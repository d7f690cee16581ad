"""The SDK's own client over stdio, callable from plain tests."""

import json
import tempfile
import time
from contextlib import contextmanager
from functools import partial

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, stdio_client


class Agent:
    def __init__(self, portal, client):
        self._portal = portal
        self.client = client

    def ask(self, method, /, *args, **options):
        """Any method of the SDK's client, such as `list_tools`."""
        return self._portal.call(partial(getattr(self.client, method), *args, **options))

    def _reply(self, tool, arguments):
        for _ in range(100):
            result = self.ask("call_tool", tool, arguments)
            text = "\n".join(block.text for block in result.content)
            # On a busy machine the first sync can outlast the server's wait. Do as the reply says.
            if tool not in ("search_history", "get_chat_logs") or "Still indexing" not in text:
                break
            time.sleep(0.2)
        return result.is_error, text

    def call(self, tool, /, **arguments):
        failed, text = self._reply(tool, arguments)
        assert not failed, text
        return text

    def json(self, tool, /, **arguments):
        return json.loads(self.call(tool, **arguments))

    def error(self, tool, /, **arguments):
        failed, text = self._reply(tool, arguments)
        assert failed, text
        return text

    def search(self, query="", **arguments):
        return self.json("search_history", query=query, format="json", **arguments)["hits"]


@contextmanager
def connect(command, env, cwd):
    server = StdioServerParameters(command=command, args=["serve"], env=env, cwd=cwd)
    failure = None
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8") as log,
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(stdio_client(server, errlog=log))) as client,
    ):
        try:
            yield Agent(portal, client)
        except BaseException as error:  # The client's task groups would wrap a failed assertion twice over.
            failure = error
    if failure:
        raise failure
