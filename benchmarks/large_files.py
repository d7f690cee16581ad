"""Read very large files. Measure peak memory, and how soon a message that is appended to one can be found.

Run `python benchmarks/large_files.py`; it needs Linux or macOS.
"""

import argparse
import json
import os
import sys
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random

from harness import Home, Server, Transcript, prose, scratch_home

from chronicle.api.background import FRESH_SECONDS, WAIT_SECONDS

MB = 1 << 20
MAX_EXPORT_MEMORY_BYTES = 300 * MB
MAX_TRANSCRIPT_MEMORY_BYTES = 400 * MB
FILLINGS = ("tool-output", "dialogue")
MESSAGES = 60


def run_and_measure(home: Home, *args: object) -> int:
    """Run a command, print its time and memory, and return its peak memory in bytes."""
    started = time.monotonic()
    with home.start(*args, stderr=None) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, f"chronicle {args[0]} failed"
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    seconds = f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU in {time.monotonic() - started:.0f} s"
    print(f"  {args[0]}: peak {peak / MB:.0f} MB, {seconds}. {output.strip()}", flush=True)
    return peak


def write_export(path: Path, size: int) -> int:
    """Write a ChatGPT export and return its conversation count. Nine tenths of the file are web search results."""
    random, count = Random(1), 0
    texts = [prose(random, random.randrange(20, 400)) for _ in range(5000)]
    results = [{"type": "search_result", "url": "https://example.com/", "snippet": text} for text in texts[:16]]
    with path.open("wb") as file:
        while file.tell() < size:
            nodes: dict[str, object] = {"0": {"parent": None, "message": None}}
            for number in range(1, MESSAGES + 1):
                message = {
                    "author": {"role": "user" if number % 2 else "assistant"},
                    "create_time": 1_700_000_000 + 1000 * count + number,
                    "content": {"content_type": "text", "parts": [f"chat{count} {random.choice(texts)}"]},
                    "metadata": {} if number % 2 else {"search_result_groups": [{"entries": results}]},
                }
                nodes[str(number)] = {"parent": str(number - 1), "message": message}
            header = {"title": f"Chat {count}", "conversation_id": f"chat-{count}", "current_node": str(MESSAGES)}
            file.write((b"," if count else b"[") + json.dumps(header | {"mapping": nodes}).encode())
            count += 1
        file.write(b"]")
    return count


def check_export(size: int) -> None:
    with scratch_home() as home:
        export, pieces = home.path / "conversations.json", home.path / "pieces"
        count = write_export(export, size)
        print(f"A ChatGPT export of {size // MB} MB, {count:,} conversations", flush=True)
        peaks = run_and_measure(home, "import", export), run_and_measure(home, "split", export, "--out", pieces)
        assert home.json("list")["total"] == len(list(pieces.iterdir())) == count
        assert home.json("search", f"chat{count - 1}")["hits"][0]["message_count"] == MESSAGES
        assert max(peaks) <= MAX_EXPORT_MEMORY_BYTES, "over the memory bound"


class Rollout:
    """A Codex rollout with the methods of `Transcript`."""

    def __init__(self, home: Home, number: int) -> None:
        self.session = str(uuid.UUID(int=number))
        self.path = home.path / f".codex/sessions/2026/03/20/rollout-2026-03-20T10-00-00-{self.session}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.count = 0
        self._write("session_meta", id=self.session, cwd="/work/shop")

    def append(self, role: str, text: str) -> None:
        self._write("event_msg", type="user_message" if role == "user" else "agent_message", message=text)

    def add_exchange(self, prompt: str, output: str, reply: str) -> None:
        call = f"call-{self.count}"
        self.append("user", prompt)
        self._write("response_item", type="function_call", name="shell", arguments='{"cmd": "make"}', call_id=call)
        self._write("response_item", type="function_call_output", call_id=call, output=output)
        self.append("assistant", reply)

    def _write(self, kind: str, **payload: object) -> None:
        record = {"timestamp": f"2026-03-20T10:00:00.{self.count:06}Z", "type": kind, "payload": payload}
        self.count += 1
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")


def fill(transcript: Transcript | Rollout, size: int, filling: str) -> tuple[Transcript | Rollout, int]:
    """Write about this many bytes, a tenth of them in a single line. Return the transcript and its exchange count."""
    random, exchanges = Random(2), 0
    lines = [prose(random, 12) + "\n" for _ in range(5000)]
    text = "".join(random.choices(lines, k=size // 10 // 80))[: size // 10] + " endofthelongline"
    while not exchanges or transcript.path.stat().st_size < size:
        if filling == "dialogue":
            transcript.append("user", prose(random, 30))
            transcript.append("assistant", text)
        else:
            transcript.add_exchange(prose(random, 30), text, prose(random, 100))
        exchanges += 1
        text = "".join(random.choices(lines, k=25 if filling == "dialogue" else 500))
    return transcript, exchanges


def check_transcript(size: int, app: str, filling: str) -> None:
    with scratch_home() as home:
        # A command's peak memory starts from that of the process that starts it, so this one must stay small.
        with ProcessPoolExecutor(1) as pool:
            transcript, exchanges = pool.submit(fill, TRANSCRIPTS[app](home, 1), size, filling).result()
        print(f"A {app} transcript of {size // MB} MB of {filling}, with a line of {size // 10 // MB} MB", flush=True)
        first = run_and_measure(home, "sync")
        transcript.append("user", "One more thing.")
        appending = run_and_measure(home, "sync")
        assert [found["message_count"] for found in home.json("list")["conversations"]] == [2 * exchanges + 1]
        with Server(home) as server:
            server.call("search_history", query="warm up")
            time.sleep(FRESH_SECONDS)
            transcript.append("user", "What is a quillomar?")
            started = time.perf_counter()
            hits = json.loads(server.call("search_history", query="quillomar", format="json"))["hits"]
            share = (time.perf_counter() - started) / WAIT_SECONDS
        print(
            f"  an appended message: {'found' if hits else 'NOT found'} in {share:.2f}x the server's wait", flush=True
        )
        assert hits, "the search did not wait long enough"
        assert transcript.session in home.run("grep", "endofthelongline", "--json")
        assert max(first, appending) <= MAX_TRANSCRIPT_MEMORY_BYTES, "over the memory bound"


TRANSCRIPTS: dict[str, type[Transcript | Rollout]] = {"claude-code": Transcript, "codex": Rollout}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--export-mb", type=int, default=2048, help="0 skips the export")
    parser.add_argument("--transcript-mb", type=int, default=500)
    parser.add_argument("--app", choices=TRANSCRIPTS, help="the default is both")
    parser.add_argument("--filling", choices=FILLINGS, help="the default is both")
    arguments = parser.parse_args()
    if arguments.export_mb:
        check_export(arguments.export_mb * MB)
    for app in [arguments.app] if arguments.app else TRANSCRIPTS:
        for filling in [arguments.filling] if arguments.filling else FILLINGS:
            check_transcript(arguments.transcript_mb * MB, app, filling)
