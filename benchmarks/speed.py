"""Time, memory and size on a generated history, as ratios to `json.loads` over the same files in the same run.

python benchmarks/speed.py HOME [--rounds 3] [--only-history]

HOME comes import msgspec
from history.py. ai-session-search is measured beside Chronicle if its `aise` is on the PATH.
"""

import argparse
import json
import shutil
import sys
import time
from pathlib import Path
from random import Random
from statistics import median

import msgspec
from history import Language, Session, claude_lines, write_lines
from measuring import Server, timed, transcripts, watched, yardstick
from stress_home import COMMAND, Home, scratch_home

from chronicle.api.background import FRESH_SECONDS

BARE_SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("bare")
@server.tool()
def echo(text: str) -> str:
    return text
server.run()
"""
PEER_QUERIES = 20  # Its searches take a while.


def bytes_under(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def percentiles(times):
    times = sorted(times)
    return times[len(times) // 2], times[len(times) * 95 // 100]


def report(name, yard, size, first, peak, stored, again, searches):
    p50, p95 = percentiles(searches)
    print(f"{name}: first sync {first / yard:.2f}x ({first:.1f} s), peak {peak:.0f} MB, stored {stored / size:.1%},")
    print(f"  unchanged sync {again / yard:.3f}x ({again * 1e3:.0f} ms), ", end="")
    print(f"search p50 {p50 / yard:.4f}x ({p50 * 1e3:.1f} ms), p95 {p95 / yard:.4f}x ({p95 * 1e3:.1f} ms)")


def measure_chronicle(home, known, rounds, size):
    runs = []
    for _ in range(rounds):
        shutil.rmtree(home.base, ignore_errors=True)
        runs.append((yardstick(home.path), *watched([*COMMAND, "sync"], home.env)))
    yard, first, peak = map(median, zip(*runs, strict=True))
    again = median(timed(home.run, "sync") for _ in range(5))
    stored = bytes_under(home.base)
    with Server([*COMMAND, "serve"], home.env) as server:
        server.call("search_history", query="warm up")
        searches = [timed(server.call, "search_history", query=query) for query in known["queries"]]
        for word, session in known["planted"]:
            hits = json.loads(server.call("search_history", query=word, format="json"))["hits"]
            assert [hit["external_id"] for hit in hits[:1]] == [session], f"{word} was missed"
        time.sleep(2)
        before = sum(server.process.cpu_times()[:2])
        time.sleep(10)
        idle = sum(server.process.cpu_times()[:2]) - before
    print(f"History {size / 1e6:,.0f} MB, yardstick {yard:.2f} s")
    report("Chronicle", yard, size, first, peak, stored, again, searches)
    print(f"  CPU in 10 idle seconds: {idle:.2f} s")
    return yard


def measure_peer(home, known, yard, size, program):
    with scratch_home() as scratch:
        files = ["--database", str(scratch.path / "index.db"), "--cache-dir", str(scratch.path / "cache")]
        command = [program, "--skip-release-notification", *files]
        first, peak = watched([*command, "reindex"], home.env)
        again = min(watched([*command, "reindex"], home.env)[0] for _ in range(3))
        stored = bytes_under(scratch.path)
        with Server([program, *files, "--index-refresh", "existing-only", "mcp", "serve"], home.env) as server:
            server.call("search_sessions", query="warm up")
            searches = [timed(server.call, "search_sessions", query=each) for each in known["queries"][:PEER_QUERIES]]
    report("ai-session-search", yard, size, first, peak, stored, again, searches)


def measure_append(megabytes=100):
    """Whether the very next search finds a message that was appended to a huge transcript."""
    session, events, size = Session(Random(1), Language()), [], 0
    while size < megabytes * 1e6:
        more = list(session.events())
        size += len(msgspec.json.Encoder().encode_lines(claude_lines(session, more)))
        events += more
    *lines, last = claude_lines(session, [*events, ("user", "quillomar")])
    with scratch_home() as home:
        path = home.path / f".claude/projects/big/{session.id}.jsonl"
        size = write_lines(path, lines)
        home.run("sync")
        with Server([*COMMAND, "serve"], home.env) as server:
            server.call("search_history", query="warm up")
            time.sleep(FRESH_SECONDS)
            with path.open("a", encoding="utf-8") as transcript:
                print(json.dumps(last), file=transcript)
            start = time.perf_counter()
            hits = json.loads(server.call("search_history", query="quillomar", format="json"))["hits"]
            seconds = time.perf_counter() - start
    print(f"Appended to {size / 1e6:.0f} MB: {'found' if hits else 'NOT found'} by the next search, in {seconds:.2f} s")


def measure_start(rounds=9):
    def until_tools_are_listed(command, env):
        start = time.perf_counter()
        with Server(command, env) as server:
            server.request("tools/list")
            return time.perf_counter() - start

    with scratch_home() as home:
        commands = [[*COMMAND, "serve"], [sys.executable, "-c", BARE_SERVER]]
        runs = [[until_tools_are_listed(command, home.env) for command in commands] for _ in range(rounds)]
    ours, bare = map(median, zip(*runs, strict=True))
    print(f"Spawn to tools/list: {ours / bare:.2f}x a bare one-tool SDK server ({ours:.2f} s and {bare:.2f} s)")


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    parser.add_argument("--rounds", type=int, default=3, help="of the first sync")
    parser.add_argument("--only-history", action="store_true", help="leave out the peer, appending and start-up")
    arguments = parser.parse_args(argv)
    home = Home(arguments.home.resolve())
    # This also keeps it from ever clearing the archive of a real home folder.
    if not (home.path / "queries.json").exists():
        parser.error(f"{home.path} was not made by history.py")
    known = json.loads((home.path / "queries.json").read_text("utf-8"))
    size = sum(len(path.read_bytes()) for path in transcripts(home.path))  # Reading fills the page cache.
    yard = measure_chronicle(home, known, arguments.rounds, size)
    if arguments.only_history:
        return
    if peer := shutil.which("aise"):
        measure_peer(home, known, yard, size, peer)
    measure_append()
    measure_start()


if __name__ == "__main__":
    main()
