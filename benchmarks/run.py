"""Run every benchmark, on a history that it generates in a temporary folder.

pip install -e ".[dev,embeddings,benchmarks]"
python benchmarks/run.py [SET.json[.gz]...] [--mb 1000] [--large-mb 10000] [--embed]

The labelled sets are other people's work, so they are given as paths; labelled.py describes their format.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent


def run(script, *arguments):
    print(f"\n== {script}", flush=True)
    subprocess.run([sys.executable, HERE / script, *map(str, arguments)], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="*", type=Path, help="labelled sets, for the accuracy and token benchmarks")
    parser.add_argument("--mb", type=int, default=1000, help="the size of the history")
    parser.add_argument("--large-mb", type=int, default=10_000, help="the size of a second history; 0 skips it")
    parser.add_argument("--embed", action="store_true", help="also measure accuracy with the models, which is slow")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="chronicle-benchmark-") as home:
        run("history.py", home, "--mb", arguments.mb)
        for script in ("speed.py", "page.py", "push.py"):
            run(script, home)
    if arguments.large_mb:
        with tempfile.TemporaryDirectory(prefix="chronicle-benchmark-") as home:
            run("history.py", home, "--mb", arguments.large_mb)
            run("speed.py", home, "--rounds", 1, "--only-history")
    if arguments.sets:
        run("recall.py", *arguments.sets, "--ablate", *(["--embed"] if arguments.embed else []))
    run("tokens.py", *arguments.sets)
    run("repetitive_text.py")


if __name__ == "__main__":
    main()
