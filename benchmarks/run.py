"""Run every benchmark: on generated histories, and on the labelled sets and the real history that are given.

pip install -e ".[dev,embeddings,benchmarks]"
python benchmarks/run.py [SET.json[.gz]...] [--real CLONE --questions FILE.json...] [--embed]

The sets and the real history are other people's work, so they are given as paths. labelled.py describes a set,
real_history.py the clone, and real_recall.py the questions. If a script misses its target, the rest still run.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from real_history import CHECKOUT

HERE = Path(__file__).parent

Steps = Iterator[tuple[object, ...]]  # Each is a script and its arguments.


def real_steps(args: argparse.Namespace) -> Steps:
    with tempfile.TemporaryDirectory(prefix="chronicle-benchmark-", ignore_cleanup_errors=True) as scratch:
        home = args.real_home or Path(scratch)
        yield "real_history.py", args.real, home
        yield "real_recall.py", home, *args.questions, *["--embed"] * args.embed
        yield "recall.py", "--ablate", "--real", home, "--questions", *args.questions
        yield "costs.py", home
        yield "reminders.py", home
        yield "unasked.py", home, "starts", "--seed", args.seed
        for questions in args.questions:
            if "prompts" in json.loads(questions.read_bytes()):
                yield "unasked.py", home, "prompts", "--labels", questions
        yield "sample.py", home, "--folder", home / CHECKOUT, "--seed", args.seed, "--out", args.samples


def generated_steps(args: argparse.Namespace) -> Steps:
    if args.mb:
        with tempfile.TemporaryDirectory(prefix="chronicle-benchmark-") as home:
            yield "history.py", home, "--mb", args.mb
            for script in ("speed.py", "costs.py", "page.py", "push.py"):
                yield script, home
        yield "hook.py", "--mb", args.mb
    if args.large_mb:
        with tempfile.TemporaryDirectory(prefix="chronicle-benchmark-") as home:
            yield "history.py", home, "--mb", args.large_mb
            yield "speed.py", home, "--rounds", 1, "--only-history"
    if sys.platform != "win32":
        yield ("large_files.py",)
    yield ("repetitive_text.py",)
    yield ("masking.py",)


def steps(args: argparse.Namespace) -> Steps:
    if args.real:
        yield from real_steps(args)
    if args.only_real:
        return
    if args.sets:
        yield "recall.py", *args.sets, "--ablate", *["--embed"] * args.embed
    yield "tokens.py", *args.sets
    yield from generated_steps(args)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="*", type=Path, help="labelled sets, for the accuracy and token benchmarks")
    parser.add_argument("--mb", type=int, default=1000, help="the size of the generated history; 0 skips it")
    parser.add_argument("--large-mb", type=int, default=10_000, help="the size of a second history; 0 skips it")
    parser.add_argument("--embed", action="store_true", help="also measure accuracy with the models, which is slow")
    real = parser.add_argument_group("the real history")
    real.add_argument("--real", type=Path, metavar="CLONE", help="a clone of entireio/cli")
    real.add_argument("--questions", nargs="+", type=Path, metavar="FILE", help="labelled questions about it")
    real.add_argument("--real-home", type=Path, metavar="FOLDER", help="lay it out here, and keep it for the next run")
    real.add_argument("--samples", type=Path, default="build/samples", metavar="FOLDER", help="default: %(default)s")
    real.add_argument("--seed", type=int, default=1, help="another number draws other samples")
    real.add_argument("--only-real", action="store_true", help="run no other benchmark")
    args = parser.parse_args()
    if (args.real or args.questions or args.only_real) and not (args.real and args.questions):
        parser.error("the real history needs both --real and --questions")
    if missing := [path for path in (*args.sets, *(args.questions or ()), args.real) if path and not path.exists()]:
        parser.error(f"{missing[0]} does not exist")
    failed = []
    for script, *arguments in steps(args):
        print(f"\n== {script}", flush=True)
        if subprocess.run([sys.executable, HERE / str(script), *map(str, arguments)]).returncode:
            if script in ("history.py", "real_history.py"):
                raise SystemExit(f"{script} failed, and the next scripts need its history.")
            failed.append(str(script))
    if failed:
        raise SystemExit(f"Failed or missed a target: {', '.join(failed)}")


if __name__ == "__main__":
    main()
