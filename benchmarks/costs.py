"""Measure the size of `tools/list`, and how long topics and the weekly report take over MCP.

python benchmarks/costs.py HOME

HOME comes from history.py or real_history.py, and is only read. Times are ratios to `json.loads` over its history.
The report is for the week in which the most conversations ended.
"""

import argparse
import json
from collections import Counter
from datetime import date, timedelta
from pathlib import Path
from statistics import median

from harness import Home, Server, find_transcripts, measure_baseline, time_call, with_temporary_archive

REPEATS = 5


def busiest_week(home: Home) -> tuple[date, int]:
    """Its Monday, and how many conversations ended in it."""
    conversations = home.json("list", "-n", 1_000_000)["conversations"]
    days = [date.fromisoformat(each["ended"][:10]) for each in conversations if each["ended"]]
    return Counter(day - timedelta(day.weekday()) for day in days).most_common(1)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    folder = parser.parse_args().home
    if not find_transcripts(folder):
        parser.error(f"{folder} has no Claude Code or Codex history")
    with with_temporary_archive(folder, folder) as home, Server(home) as server:
        tools = server.request("tools/list")["tools"]
        print(f"tools/list: {len(json.dumps(tools, separators=(',', ':'))):,} bytes for {len(tools)} tools")
        monday, count = busiest_week(home)
        baseline = median(measure_baseline(folder) for _ in range(3))
        print(f"Baseline {baseline:.2f} s")
        server.call("search_history", query="warm up")
        reports = {
            "Topics": {"insight_type": "knowledge_index"},
            f"Weekly report ({count} ended that week)": {"insight_type": "weekly_summary", "week": str(monday)},
        }
        for name, arguments in reports.items():
            times = [time_call(server.call, "compile_project_insights", **arguments) for _ in range(REPEATS)]
            ratios = f"median {median(times) / baseline:.3f}x, first call {times[0] / baseline:.3f}x"
            print(f"{name}: {ratios} ({median(times) * 1e3:.0f} ms, {times[0] * 1e3:.0f} ms)", flush=True)


if __name__ == "__main__":
    main()
