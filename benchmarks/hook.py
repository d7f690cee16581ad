"""Time `chronicle hook` after a command, as multiples of a bare `python -c pass` in the same run.

python benchmarks/hook.py [--mb 1000] [--fixes 2000]

The archive has a generated history, and one conversation for each fix. Every figure is a median.
"""

import argparse
import json
import shutil
import subprocess
import sys
import sysconfig
import uuid
from random import Random
from statistics import median

from harness import Home, Transcript, prose, scratch_home, time_call
from history import write_history

ROUNDS = 41


def add_fix(home: Home, number: int) -> str:
    """Write a conversation that fixes an error of its own, and return that error."""
    transcript, error = Transcript(home, number), f"RuntimeError: {prose(Random(number), 5)}"
    transcript.append("user", "Deploy it.")
    for step, (command, output) in enumerate([("./deploy", error), ("./unlock", "Done"), ("./deploy", "Deployed")]):
        call = {"type": "tool_use", "id": f"call-{step}", "name": "Bash", "input": {"command": command}}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": output, "is_error": output == error}
        transcript.append("assistant", [call])
        transcript.append("user", [result])
    return error


def time_hook(home: Home, command: list[str], event: dict[str, object], speaks: bool) -> float:
    def run() -> None:
        sent = json.dumps(event | {"session_id": str(uuid.uuid4()), "cwd": "/work/shop", "tool_name": "Bash"})
        done = subprocess.run(command, input=sent.encode(), env=home.env, capture_output=True, check=True)
        assert (bool(done.stdout), done.stderr) == (speaks, b""), done

    return time_call(run)


def success(command: str, output: str) -> dict[str, object]:
    return {"hook_event_name": "PostToolUse", "tool_input": {"command": command}, "tool_response": {"stdout": output}}


def failure(error: str) -> dict[str, object]:
    return {"hook_event_name": "PostToolUseFailure", "tool_input": {"command": "./deploy"}, "error": error}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mb", type=int, default=1000)
    parser.add_argument("--fixes", type=int, default=2000)
    args = parser.parse_args()
    hook = [shutil.which("chronicle", path=sysconfig.get_path("scripts")) or "chronicle", "hook"]
    with scratch_home() as home:
        write_history(home.path, args.mb)
        errors = [add_fix(home, number) for number in range(args.fixes)]
        home.run("sync")
        cases = {
            "python -c pass": ([sys.executable, "-c", "pass"], {}, False),
            "a success": (hook, success("ls", "README.md"), False),
            "a success behind a pipe": (hook, success("pytest | tail", "3 passed"), False),
            "a success that prints an error": (hook, success("cat app.log | head", "ERROR: no route"), False),
            "an unknown error": (hook, failure("OSError: the quota is spent"), False),
            "a fixed error": (hook, failure(errors[0]), True),
            "a fixed error behind a pipe": (hook, success("./deploy 2>&1 | tail", errors[0]), True),
        }
        rounds = [[time_hook(home, *case) for case in cases.values()] for _ in range(ROUNDS)]
    times = [median(column) for column in zip(*rounds, strict=True)]
    for name, seconds in zip(cases, times, strict=True):
        print(f"{name}: {seconds / times[0]:.1f}x ({seconds * 1e3:.0f} ms)")


if __name__ == "__main__":
    main()
