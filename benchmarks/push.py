"""Push speed, as a ratio to `json.loads` over the same history in the same run.

python benchmarks/push.py HOME

HOME comes from history.py. It is synced first, untimed. The hub starts empty, on loopback, and shares the cores.
"""

import argparse
import secrets
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
from measuring import transcripts, yardstick
from stress_home import Home, scratch_home


@contextmanager
def hub(home):
    """Gives its URL and its process."""
    with home.start("hub", "--port", 0, stderr=None) as process:
        try:
            yield process.stdout.readline().strip(), psutil.Process(process.pid)
        finally:
            process.terminate()


def timed_push(home, url):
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
    size = sum(len(path.read_bytes()) for path in transcripts(home.path))  # Reading fills the page cache.
    yard = yardstick(home.path)
    with scratch_home() as far:
        home.env["CHRONICLE_TOKEN"] = far.env["CHRONICLE_TOKEN"] = secrets.token_hex(32)
        with hub(far) as (url, process):
            first, report = timed_push(home, url)
            memory = process.memory_info().rss / 1e6
            again, repeat = timed_push(home, url)
        assert far.json("list")["total"] == report["offered"] == report["sent"], "the hub lacks conversations"
    assert repeat["sent"] == 0, "the second push sent something"
    print(f"History {size / 1e6:,.0f} MB, {report['sent']:,} conversations, yardstick {yard:.2f} s")
    print(f"First push {first / yard:.2f}x ({first:.1f} s), sending {report['bytes'] / size:.1%} of the history's size")
    print(f"Push with nothing new {again / yard:.3f}x ({again * 1e3:.0f} ms)")
    print(f"The hub's memory after the first push: {memory:.0f} MB")


if __name__ == "__main__":
    main()
