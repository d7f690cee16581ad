"""Read very large files, and measure peak memory. Run `python benchmarks/large_files.py`; it needs Linux or macOS."""

import argparse
import json
import os
import sys
import time
from pathlib import Path
from random import Random

from harness import Home, Transcript, prose, scratch_home

MB = 1 << 20
MAX_MEMORY_BYTES = 300 * MB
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
        assert max(peaks) <= MAX_MEMORY_BYTES, "over the memory bound"


def check_transcript(size: int) -> None:
    """Sync a transcript of this size, a tenth of which is in a single line."""
    with scratch_home() as home:
        random, transcript, exchanges = Random(2), Transcript(home, 1), 1
        lines = [prose(random, 12) + "\n" for _ in range(5000)]
        longest = "".join(random.choices(lines, k=size // 10 // 80))[: size // 10] + " endofthelongline"
        transcript.add_exchange("Show the whole log.", longest, "Here it is.")
        del longest
        while transcript.path.stat().st_size < size:
            transcript.add_exchange(prose(random, 30), "".join(random.choices(lines, k=500)), prose(random, 100))
            exchanges += 1
        print(f"A transcript of {size // MB} MB with a line of {size // 10 // MB} MB", flush=True)
        run_and_measure(home, "sync")
        assert [found["message_count"] for found in home.json("list")["conversations"]] == [2 * exchanges]
        assert transcript.session in home.run("grep", "endofthelongline", "--json")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--export-mb", type=int, default=2048)
    parser.add_argument("--transcript-mb", type=int, default=500)
    arguments = parser.parse_args()
    check_export(arguments.export_mb * MB)
    check_transcript(arguments.transcript_mb * MB)
