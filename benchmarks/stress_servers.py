"""Real servers that search, save and sync in one archive at once, while transcripts grow and a backup is made."""

import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from random import Random
from threading import Barrier
from typing import Any

from stress_home import Home, Transcript, prose, scratch_home


class Server:
    def __init__(self, home: Home, log: Any) -> None:
        self.process = home.start("serve", stderr=log)
        client = {"name": "stress", "version": "1"}
        self._request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self._send(method="notifications/initialized")

    def call(self, tool: str, **arguments: object) -> str:
        result = self._request("tools/call", name=tool, arguments=arguments)
        assert not result.get("isError"), result
        return result["content"][0]["text"]

    def _request(self, method: str, **params: object) -> Any:
        self._send(id=1, method=method, params=params)
        return json.loads(self.process.stdout.readline())["result"]

    def _send(self, **message: object) -> None:
        print(json.dumps({"jsonrpc": "2.0"} | message), file=self.process.stdin, flush=True)


def race_servers(servers: int, rounds: int) -> str:
    with scratch_home() as home, scratch_home() as restored, ThreadPoolExecutor(servers) as pool:
        start = Barrier(servers + 1)
        running = [pool.submit(_work, home, number, rounds, start) for number in range(servers)]
        start.wait(600)
        home.run("backup", home.path / "backup.zip")
        for each in running:
            each.result()

        said = [text for number in range(servers) for turn in range(rounds) for text in _texts(number, turn)]
        messages = [message for chat in home.json("export") for message in chat["messages"]]
        stored = [each["text"] for each in messages if each["role"] == "user"]
        assert sorted(stored) == sorted([*said, "shared"]), "a message is lost or doubled"
        assert not any(each["aside"] for each in messages), "a message was set aside"
        restored.run("import", home.path / "backup.zip")
        assert home.json("doctor")["healthy"]
    calls = servers * rounds * 4
    return f"{servers} servers, {calls:,} calls, {servers * rounds:,} appended exchanges: no error, loss or double"


def _texts(number: int, turn: int) -> tuple[str, str, str]:
    return f"typed{number}x{turn}", f"saved{number}x{turn}", f"merged{number}x{turn}"


def _work(home: Home, number: int, rounds: int, start: Barrier) -> None:
    """Each server syncs every transcript, and its own grows while the others read it."""

    def asking(text: str) -> list[dict[str, str]]:
        return [{"role": "user", "content": text}]

    transcript, random = Transcript(home, number), Random(number)
    with tempfile.TemporaryFile("w+", encoding="utf-8") as log:
        server = Server(home, log)
        with server.process:
            if number == 0:
                server.call(
                    "manage_session_state", action="save", conversation_name="shared", messages=asking("shared")
                )
            start.wait(600)
            for turn in range(rounds):
                typed, saved, merged = _texts(number, turn)
                transcript.exchange(typed, prose(random, 200), prose(random, 30))
                server.call("manage_session_state", action="save", conversation_name=saved, messages=asking(saved))
                server.call("manage_session_state", action="merge", file_name="shared", new_messages=asking(merged))
                server.call("sync_workspace_data", source_type="local_path", payload=str(home.path / ".claude"))
                found = json.loads(server.call("search_history", query=merged, format="json"))["hits"]
                assert found[0]["title"] == "shared", "an acknowledged write can't be found"
            server.process.communicate()
        log.seek(0)
        assert not (complaints := log.read()), complaints
