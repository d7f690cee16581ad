"""Clocks, a memory gauge and the smallest MCP client."""

import json
import subprocess
import time
from contextlib import suppress

import psutil


def timed(work, *args, **options):
    start = time.perf_counter()
    work(*args, **options)
    return time.perf_counter() - start


def transcripts(home):
    return [path for app in (".claude", ".codex") for path in (home / app).rglob("*.jsonl")]


def yardstick(home):
    """Seconds for `json.loads` over every line of the history. Times are given as multiples of this."""
    start = time.perf_counter()
    for path in transcripts(home):
        with path.open("rb") as lines:
            for line in lines:
                json.loads(line)
    return time.perf_counter() - start


def watched(command, env):
    """Run a command. Gives its seconds, and the peak of its and its workers' summed memory in MB."""
    start, peak, family = time.perf_counter(), 0, set()
    with psutil.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                alive = [process, *process.children(recursive=True)]
                family.update(alive)
                peak = max(peak, sum(each.memory_info().rss for each in alive))
            time.sleep(0.05)
    seconds = time.perf_counter() - start
    assert process.returncode == 0, f"{command} failed"
    assert not psutil.wait_procs(family - {process}, timeout=5)[1], "a worker was left behind"
    return seconds, peak / 1e6


class Server:
    def __init__(self, command, env):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = psutil.Popen(command, env=env, cwd=env["HOME"], encoding="utf-8", **pipes)
        self.request(
            "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "b", "version": "1"}
        )
        self._send(method="notifications/initialized")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()

    def _send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def request(self, method, /, **params):
        self._send(id=1, method=method, params=params)
        return next(reply for reply in map(json.loads, self.process.stdout) if "id" in reply)["result"]

    def call(self, tool, /, **arguments):
        result = self.request("tools/call", name=tool, arguments=arguments)
        assert not result.get("isError"), result
        return result["content"][0]["text"]
