"""Kill and race Chronicle, and check that nothing is lost. Run `python benchmarks/stress.py` on Linux or macOS."""

import argparse
import json
import multiprocessing
import os
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from multiprocessing.connection import Connection
from random import Random
from threading import Barrier

from harness import Home, Server, Transcript, prose, scratch_home

from chronicle import settings
from chronicle.api import conversations, ingest, prune, saved
from chronicle.api.context import Context, Viewer
from chronicle.archive.database import connect
from chronicle.archive.integrity import find_damage
from chronicle.sources import registry

Step = Callable[[Context], object]

AGENT = Viewer("agent", "/work/shop")
TRANSCRIPTS = 4


def kill_at_random(kill_count: int, seed: int) -> str:
    """Run the same steps in two homes, and check that they end up equal. In one, kill each step until it completes.

    A step is the `api` function that a command or tool calls, run in a forked process. Killing the command itself would
    mostly interrupt Python's start-up.
    """
    registry.apps()  # Import the sources once, before any fork.
    random, kills = Random(seed), Counter[str]()
    with scratch_home() as control, scratch_home() as victim:
        transcripts = [[Transcript(home, number) for number in range(TRANSCRIPTS)] for home in (control, victim)]
        for turn in count():
            for home, home_transcripts in zip((control, victim), transcripts, strict=True):
                _grow(home, home_transcripts, turn)
            for name, step in _steps(turn).items():
                started = time.monotonic()
                assert _run_step(control, step, None)
                seconds = time.monotonic() - started
                while not _run_step(victim, step, random.uniform(0, seconds)):
                    kills[name] += 1
                    seconds *= 1.5  # So that every step completes in the end.
                    assert find_damage(settings.load(victim.base)) is None, f"a killed {name} damaged the archive"
                assert _state(victim) == _state(control), f"after the {name} of turn {turn}, the two homes differ"
            for path in victim.base.rglob("*"):
                assert path.is_dir() or _pruned_word(turn).encode() not in path.read_bytes(), (
                    f"pruned text is in {path}"
                )
            if kills.total() >= kill_count:
                break
        stored = len(_state(control)[0])
    tally = ", ".join(f"{number} in {name}" for name, number in kills.items())
    return f"{kills.total()} kills ({tally}) over {turn + 1} turns: {stored} conversations, equal to the control run's"


def _pruned_word(turn: int) -> str:
    """Return the word that this turn's prune must erase."""
    return f"xdoomed{turn}x"


def _grow(home: Home, transcripts: list[Transcript], turn: int) -> None:
    random = Random(turn)
    for transcript in transcripts:
        transcript.add_exchange(prose(random, 20), prose(random, 1000), prose(random, 60))
    Transcript(home, TRANSCRIPTS + turn).add_exchange(f"A short one, {turn}.", _pruned_word(turn), prose(random, 60))


def _steps(turn: int) -> dict[str, Step]:
    """Return the steps of one turn. On odd turns, the prune deletes messages rather than whole conversations."""

    def exchange(subject: str) -> list[dict[str, str] | str]:
        reply = prose(Random(subject), 200)
        return [{"role": "user", "content": f"About {subject}?"}, {"role": "assistant", "content": reply}]

    def save(ctx: Context) -> None:
        saved.save(ctx, f"chat {turn}", exchange(f"save {turn}"), "default")
        saved.save(ctx, f"secret {turn}", [*exchange(f"secret {turn}"), *exchange(_pruned_word(turn))], "default")

    def merge(ctx: Context) -> None:
        saved.merge(ctx, f"chat {turn // 3}", exchange(f"merge {turn}"), "default")

    def erase(ctx: Context) -> None:
        prune.prune(ctx, prune.plan_prune(ctx, match=_pruned_word(turn), only_messages=turn % 2 == 1))

    return {"sync": ingest.sync, "save": save, "merge": merge, "prune": erase}


def _run_step(home: Home, step: Step, kill_after: float | None) -> bool:
    """Run a step in a child process, kill it after a delay if one is given, and return whether it reported success."""
    context = multiprocessing.get_context("fork")
    replies, reply = context.Pipe(duplex=False)
    process = context.Process(target=_step_process, args=(home, step, reply))
    process.start()
    process.join(kill_after)
    process.kill()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL), "the step failed"
    return replies.poll()


def _step_process(home: Home, step: Step, reply: Connection) -> None:
    os.environ.clear()
    os.environ.update(home.env)
    step(Context(settings.load(), AGENT))
    reply.send(True)


def _state(home: Home) -> tuple[Sequence[object], ...]:
    """Return every message, every term of the index with its counts, and the saved files. Leave out ids and times."""
    ctx = Context(settings.load(home.base), Viewer("person", raw=True))
    with ctx.snapshot():
        exports = [conversations.export_json(ctx, target.conversation) for target in conversations.locate_all(ctx, [])]
    messages = [
        [(message["role"], message["kind"], message["aside"] or "", message["text"]) for message in export["messages"]]
        for export in exports
    ]
    with connect(ctx.settings) as db:
        terms = db.execute("SELECT * FROM passage_terms").fetchall()
    files = [(path.name, json.loads(path.read_bytes())["messages"]) for path in sorted(home.base.glob("chats/*.json"))]
    return sorted(messages), terms, files


def race_servers(servers: int, rounds: int) -> str:
    """Have real servers search, save and sync in one archive at once, while transcripts grow and a backup is made."""
    with scratch_home() as home, scratch_home() as restored, ThreadPoolExecutor(servers) as pool:
        start = Barrier(servers + 1)
        running = [pool.submit(_drive_server, home, number, rounds, start) for number in range(servers)]
        start.wait(600)
        home.run("backup", home.path / "backup.zip")
        for worker in running:
            worker.result()

        expected = [text for number in range(servers) for turn in range(rounds) for text in _texts(number, turn)]
        messages = [message for export in home.json("export") for message in export["messages"]]
        stored = [message["text"] for message in messages if message["role"] == "user"]
        assert sorted(stored) == sorted([*expected, "shared"]), "a message is lost or duplicated"
        assert not any(message["aside"] for message in messages), "a message was set aside"
        restored.run("import", home.path / "backup.zip")
        assert home.json("doctor")["healthy"]
    calls = servers * rounds * 4
    return f"{servers} servers, {calls:,} calls, {servers * rounds:,} appended exchanges: no error, loss or duplicate"


def _texts(number: int, turn: int) -> tuple[str, str, str]:
    return f"typed{number}x{turn}", f"saved{number}x{turn}", f"merged{number}x{turn}"


def _drive_server(home: Home, number: int, rounds: int, start: Barrier) -> None:
    """Drive one server. It syncs every transcript, and its own transcript grows while the other servers read it."""

    def user_message(text: str) -> list[dict[str, str]]:
        return [{"role": "user", "content": text}]

    transcript, random = Transcript(home, number), Random(number)
    with tempfile.TemporaryFile("w+", encoding="utf-8") as log:
        with Server(home, stderr=log) as server:
            if number == 0:
                server.call(
                    "manage_session_state", action="save", conversation_name="shared", messages=user_message("shared")
                )
            start.wait(600)
            for turn in range(rounds):
                typed, name, merged = _texts(number, turn)
                transcript.add_exchange(typed, prose(random, 200), prose(random, 30))
                server.call("manage_session_state", action="save", conversation_name=name, messages=user_message(name))
                server.call(
                    "manage_session_state", action="merge", file_name="shared", new_messages=user_message(merged)
                )
                server.call("sync_workspace_data", source_type="local_path", payload=str(home.path / ".claude"))
                found = json.loads(server.call("search_history", query=merged, format="json"))["hits"]
                assert found[0]["title"] == "shared", "an acknowledged write can't be found"
        log.seek(0)
        assert not (logged := log.read()), logged


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--servers", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=25, help="how many rounds of calls each server makes")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.kills:
        print(kill_at_random(arguments.kills, arguments.seed), flush=True)
    if arguments.servers:
        print(race_servers(arguments.servers, arguments.rounds), flush=True)
