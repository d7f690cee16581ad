"""Measure how long the web page's requests take. Run `python benchmarks/page.py HOME`.

HOME is a scratch home folder with a large Claude Code or Codex history. It is indexed first if need be. Times are
given as ratios to the yardstick, `json.loads` over every line of that history in the same run.
"""

import argparse
import re
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlencode

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from measuring import timed, transcripts, yardstick

from support.home import Home
from support.web import Server, web

SAMPLES = 20
REPEATS = 3


def fetch(server: Server, path: str) -> str:
    reply = server.ask(path)
    if reply.status != 200:
        raise SystemExit(f"{path} answered {reply.status}")
    return reply.text


def requests(server: Server, chats: list[dict]) -> dict[str, list[str]]:
    """The addresses to time, by what they show. Queries are the first words of conversations' titles."""
    spread = chats[:: max(1, len(chats) // SAMPLES)][:SAMPLES]
    queries = [" ".join(chat["title"].split()[:4]) for chat in spread]
    longest = max(chats, key=lambda chat: chat["message_count"])
    middle = f"/c/{longest['id']}?at={longest['message_count'] // 2 + 1}"
    print(f"{len(chats):,} conversations; the longest has {longest['message_count']:,} messages")
    return {
        "list": ["/"] * REPEATS,
        "search": [f"/results?{urlencode({'q': query})}" for query in queries],
        "search, last word unfinished": [f"/results?{urlencode({'q': query[:-2]})}" for query in queries],
        "conversation": [f"/c/{chat['id']}" for chat in spread],
        "middle of the longest": [middle] * REPEATS,
        "its outline": [f"/c/{longest['id']}/outline"] * REPEATS,
        "unfolding a step": re.findall(r'data-src="([^"]+/steps?/[^"]+)"', fetch(server, middle))[:SAMPLES],
        "statistics": ["/statistics"] * REPEATS,
        "topics": ["/topics"] * REPEATS,
        "weekly summary": [f"/week?week={chats[len(chats) // 2]['ended'][:10]}"] * REPEATS,
    }


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    folder = parser.parse_args(argv).home.resolve()
    files = transcripts(folder)
    if not files:
        parser.error(f"{folder} holds no Claude Code or Codex history")
    home = Home(folder)
    chats = home.conversations()
    yard = yardstick(folder)
    print(f"yardstick: {yard:.2f} s for {sum(path.stat().st_size for path in files) / 1e6:,.0f} MB")
    with web(home, "--no-sync") as server:
        for name, paths in requests(server, chats).items():
            if paths:
                times = [timed(fetch, server, path) for path in paths]
                median, slowest = statistics.median(times), max(times)
                ratios = f"median {median / yard:.4f}x, slowest {slowest / yard:.4f}x"
                print(f"{name}: {ratios} ({median * 1e3:.0f} ms, {slowest * 1e3:.0f} ms)", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
