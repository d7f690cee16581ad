"""Measure the speed of `chronicle push`, as a ratio to `json.loads` over the same history in the same run.

python benchmarks/push.py HOME

HOME comes from history.py. It is synced first, which is not timed. The hub starts empty, on this machine.
"""

import argparse
import secrets
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
from harness import Home, find_transcripts, measure_baseline, scratch_home


@contextmanager
def run_hub(home):
    """Run a hub, and yield its URL and process."""
    with home.start("hub", "--port", 0, stderr=None) as process:
        try:
            yield process.stdout.readline().strip(), psutil.Process(process.pid)
        finally:
            process.terminate()


def time_push(home, url):
    start = time.perf_counter()
    report = home.json("push", url, "--no-sync")
    return time.perf_counter() - start, report


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    home = Home(parser.parse_args(argv).home.resolve())
    if not (home.path / "queries.json").exists():
        parser.error(f"{home.path} was not made by history.py")
    home.run("sync")
    size = sum(len(path.read_bytes()) for path in find_transcripts(home.path))  # Reading fills the page cache.
    baseline = measure_baseline(home.path)
    with scratch_home() as hub_home:
        home.env["CHRONICLE_TOKEN"] = hub_home.env["CHRONICLE_TOKEN"] = secrets.token_hex(32)
        with run_hub(hub_home) as (url, process):
            first, report = time_push(home, url)
            memory = process.memory_info().rss / 1e6
            second, second_report = time_push(home, url)
        assert hub_home.json("list")["total"] == report["offered"] == report["sent"], "the hub is missing conversations"
    assert second_report["sent"] == 0, "the second push sent something"
    share = report["bytes"] / size
    print(f"History {size / 1e6:,.0f} MB, {report['sent']:,} conversations, baseline {baseline:.2f} s")
    print(f"First push {first / baseline:.2f}x ({first:.1f} s), sending {share:.1%} of the history's size")
    print(f"Push with nothing new {second / baseline:.3f}x ({second * 1e3:.0f} ms)")
    print(f"The hub's memory after the first push: {memory:.0f} MB")


if __name__ == "__main__":
    main()
