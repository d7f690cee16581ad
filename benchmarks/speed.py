"""Measure time, memory and size on a generated history. Times are ratios to `json.loads` over the same files.

python benchmarks/speed.py HOME [--rounds 3] [--only-history]

HOME comes from history.py. For comparison, ai-session-search is measured too if its `aise` is on the PATH.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil
from harness import COMMAND, Home, Server, find_transcripts, measure_baseline, scratch_home, time_call

BARE_SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("bare")
@server.tool()
def echo(text: str) -> str:
    return text
server.run()
"""
PEER_QUERIES = 20  # Fewer than for Chronicle, because its searches are slow.


def run_and_watch(command, env):
    """Run a command. Return its wall time in seconds, and the peak memory in MB of it and its workers together."""
    start, peak, family = time.perf_counter(), 0, set()
    with psutil.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                alive = [process, *process.children(recursive=True)]
                family.update(alive)
                peak = max(peak, sum(member.memory_info().rss for member in alive))
            time.sleep(0.05)
    seconds = time.perf_counter() - start
    assert process.returncode == 0, f"{command} failed"
    assert not psutil.wait_procs(family - {process}, timeout=5)[1], "a worker was left behind"
    return seconds, peak / 1e6


def bytes_under(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def percentiles(times):
    times = sorted(times)
    return times[len(times) // 2], times[len(times) * 95 // 100]


def report(name, baseline, size, first, peak, stored, resync, searches):
    p50, p95 = percentiles(searches)
    print(
        f"{name}: first sync {first / baseline:.2f}x ({first:.1f} s), peak {peak:.0f} MB, stored {stored / size:.1%},"
    )
    print(f"  unchanged sync {resync / baseline:.3f}x ({resync * 1e3:.0f} ms), ", end="")
    print(f"search p50 {p50 / baseline:.4f}x ({p50 * 1e3:.1f} ms), p95 {p95 / baseline:.4f}x ({p95 * 1e3:.1f} ms)")


def measure_chronicle(home, workload, rounds, size):
    runs = []
    for _ in range(rounds):
        shutil.rmtree(home.base, ignore_errors=True)
        runs.append((measure_baseline(home.path), *run_and_watch([*COMMAND, "sync"], home.env)))
    baseline, first, peak = map(median, zip(*runs, strict=True))
    resync = median(time_call(home.run, "sync") for _ in range(5))
    stored = bytes_under(home.base)
    with Server(home) as server:
        server.call("search_history", query="warm up")
        searches = [time_call(server.call, "search_history", query=query) for query in workload["queries"]]
        for word, session in workload["planted"]:
            hits = json.loads(server.call("search_history", query=word, format="json"))["hits"]
            assert [hit["external_id"] for hit in hits[:1]] == [session], f"{word} was missed"
        time.sleep(2)
        process = psutil.Process(server.process.pid)
        before = sum(process.cpu_times()[:2])
        time.sleep(10)
        idle = sum(process.cpu_times()[:2]) - before
    print(f"History {size / 1e6:,.0f} MB, baseline {baseline:.2f} s")
    report("Chronicle", baseline, size, first, peak, stored, resync, searches)
    print(f"  CPU in 10 idle seconds: {idle:.2f} s")
    return baseline


def measure_peer(home, workload, baseline, size, program):
    with scratch_home() as scratch:
        files = ["--database", str(scratch.path / "index.db"), "--cache-dir", str(scratch.path / "cache")]
        command = [program, "--skip-release-notification", *files]
        first, peak = run_and_watch([*command, "reindex"], home.env)
        resync = min(run_and_watch([*command, "reindex"], home.env)[0] for _ in range(3))
        stored = bytes_under(scratch.path)
        with Server(home, [program, *files, "--index-refresh", "existing-only", "mcp", "serve"]) as server:
            server.call("search_sessions", query="warm up")
            searches = [
                time_call(server.call, "search_sessions", query=query) for query in workload["queries"][:PEER_QUERIES]
            ]
    report("ai-session-search", baseline, size, first, peak, stored, resync, searches)


def measure_start(rounds=9):
    def time_until_tools_are_listed(home, command):
        start = time.perf_counter()
        with Server(home, command) as server:
            server.request("tools/list")
            return time.perf_counter() - start

    with scratch_home() as home:
        commands = [[*COMMAND, "serve"], [sys.executable, "-c", BARE_SERVER]]
        runs = [[time_until_tools_are_listed(home, command) for command in commands] for _ in range(rounds)]
    ours, bare = map(median, zip(*runs, strict=True))
    print(f"Spawn to tools/list: {ours / bare:.2f}x a bare one-tool SDK server ({ours:.2f} s and {bare:.2f} s)")


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    parser.add_argument("--rounds", type=int, default=3, help="how often to repeat the first sync")
    parser.add_argument("--only-history", action="store_true", help="leave out the peer and start-up")
    arguments = parser.parse_args(argv)
    home = Home(arguments.home.resolve())
    # This check also stops the benchmark from deleting the archive in a real home folder.
    if not (home.path / "queries.json").exists():
        parser.error(f"{home.path} was not made by history.py")
    workload = json.loads((home.path / "queries.json").read_text("utf-8"))
    size = sum(len(path.read_bytes()) for path in find_transcripts(home.path))  # Reading fills the page cache.
    baseline = measure_chronicle(home, workload, arguments.rounds, size)
    if arguments.only_history:
        return
    if peer := shutil.which("aise"):
        measure_peer(home, workload, baseline, size, peer)
    measure_start()


if __name__ == "__main__":
    main()
