"""Measure how long the web page's requests take. Run `python benchmarks/page.py HOME`.

HOME is a scratch home folder with a large Claude Code or Codex history. It is indexed first if necessary. Times are
ratios to the baseline: `json.loads` over every line of that history in the same run.
"""

import argparse
import re
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from harness import find_transcripts, measure_baseline, time_call

from support.home import Home
from support.web import Server, web

SAMPLES = 20
REPEATS = 3


def fetch(server: Server, path: str) -> str:
    reply = server.ask(path)
    if reply.status != 200:
        raise SystemExit(f"{path} answered {reply.status}")
    return reply.text


def urls_to_time(server: Server, conversations: list[dict[str, Any]]) -> dict[str, list[str]]:
    """Return the URLs to time, grouped by what they show. Queries are the first words of conversations' titles."""
    sample = conversations[:: max(1, len(conversations) // SAMPLES)][:SAMPLES]
    queries = [" ".join(conversation["title"].split()[:4]) for conversation in sample]
    longest = max(conversations, key=lambda conversation: conversation["message_count"])
    middle = f"/c/{longest['id']}?at={longest['message_count'] // 2 + 1}"
    print(f"{len(conversations):,} conversations; the longest has {longest['message_count']:,} messages")
    return {
        "list": ["/"] * REPEATS,
        "search": [f"/results?{urlencode({'q': query})}" for query in queries],
        "search, last word unfinished": [f"/results?{urlencode({'q': query[:-2]})}" for query in queries],
        "conversation": [f"/c/{conversation['id']}" for conversation in sample],
        "middle of the longest": [middle] * REPEATS,
        "its outline": [f"/c/{longest['id']}/outline"] * REPEATS,
        "unfolding a step": re.findall(r'data-src="([^"]+/steps?/[^"]+)"', fetch(server, middle))[:SAMPLES],
        "statistics": ["/statistics"] * REPEATS,
        "topics": ["/topics"] * REPEATS,
        "weekly summary": [f"/week?week={conversations[len(conversations) // 2]['ended'][:10]}"] * REPEATS,
    }


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    folder = parser.parse_args(argv).home.resolve()
    files = find_transcripts(folder)
    if not files:
        parser.error(f"{folder} has no Claude Code or Codex history")
    home = Home(folder)
    conversations = home.conversations()
    baseline = measure_baseline(folder)
    print(f"baseline: {baseline:.2f} s for {sum(path.stat().st_size for path in files) / 1e6:,.0f} MB")
    with web(home, "--no-sync") as server:
        for name, paths in urls_to_time(server, conversations).items():
            if paths:
                times = [time_call(fetch, server, path) for path in paths]
                median, slowest = statistics.median(times), max(times)
                ratios = f"median {median / baseline:.4f}x, slowest {slowest / baseline:.4f}x"
                print(f"{name}: {ratios} ({median * 1e3:.0f} ms, {slowest * 1e3:.0f} ms)", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
