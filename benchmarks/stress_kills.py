"""The same steps in two homes: calmly in one, and in the other killed at random until each is acknowledged.

A step is the function that the command or tool calls, in a forked process. Killing the command itself would mostly
hit Python's start-up.
"""

import json
import multiprocessing
import os
import signal
import time
from collections import Counter
from collections.abc import Callable
from itertools import count
from multiprocessing.connection import Connection
from random import Random

from stress_home import Home, Transcript, prose, scratch_home

from chronicle import settings
from chronicle.archive.integrity import find_damage
from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import open_archive
from chronicle.ingest.sync import sync
from chronicle.maintenance.prune import Match, PruneSelection, plan, prune
from chronicle.saved.save import merge, save
from chronicle.sources import registry

Step = Callable[[settings.Settings], object]

AGENT = Viewer("agent", "/work/shop")
TRANSCRIPTS = 4


def kill_at_random(wanted: int, seed: int) -> str:
    registry.apps()  # Loaded once, before any fork.
    random, kills = Random(seed), Counter[str]()
    with scratch_home() as calm, scratch_home() as stormy:
        transcripts = [[Transcript(home, number) for number in range(TRANSCRIPTS)] for home in (calm, stormy)]
        for turn in count():
            for home, own in zip((calm, stormy), transcripts, strict=True):
                _grow(home, own, turn)
            for name, step in _steps(turn).items():
                started = time.monotonic()
                assert _attempt(calm, step, None)
                seconds = time.monotonic() - started
                while not _attempt(stormy, step, random.uniform(0, seconds)):
                    kills[name] += 1
                    seconds *= 1.5  # So that every step gets through in the end.
                    assert find_damage(settings.load(stormy.base)) is None, f"a killed {name} damaged the archive"
                assert _state(stormy) == _state(calm), f"after the {name} of turn {turn}, the two homes differ"
            for path in stormy.base.rglob("*"):
                assert path.is_dir() or _doomed(turn).encode() not in path.read_bytes(), f"pruned text is in {path}"
            if kills.total() >= wanted:
                break
        chats = len(_state(calm)[0])
    tally = ", ".join(f"{number} in {name}" for name, number in kills.items())
    return f"{kills.total()} kills ({tally}) over {turn + 1} turns: {chats} conversations, equal to the calm run's"


def _doomed(turn: int) -> str:
    return f"xdoomed{turn}x"


def _grow(home: Home, transcripts: list[Transcript], turn: int) -> None:
    random = Random(turn)
    for transcript in transcripts:
        transcript.exchange(prose(random, 20), prose(random, 1000), prose(random, 60))
    Transcript(home, TRANSCRIPTS + turn).exchange(f"A short one, {turn}.", _doomed(turn), prose(random, 60))


def _steps(turn: int) -> dict[str, Step]:
    """Every other prune takes only messages."""

    def exchange(subject: str) -> list[dict[str, str] | str]:
        reply = prose(Random(subject), 200)
        return [{"role": "user", "content": f"About {subject}?"}, {"role": "assistant", "content": reply}]

    def save_two(own: settings.Settings) -> None:
        save(own, AGENT, f"chat {turn}", exchange(f"save {turn}"), "default")
        save(own, AGENT, f"secret {turn}", [*exchange(f"secret {turn}"), *exchange(_doomed(turn))], "default")

    selection = PruneSelection(match=Match(_doomed(turn)), only_messages=turn % 2 == 1)
    return {
        "sync": sync,
        "save": save_two,
        "merge": lambda own: merge(own, AGENT, f"chat {turn // 3}", exchange(f"merge {turn}"), "default"),
        "prune": lambda own: prune(own, selection, plan(own, selection)),
    }


def _attempt(home: Home, step: Step, kill_after: float | None) -> bool:
    """Whether the step was acknowledged."""
    context = multiprocessing.get_context("fork")
    replies, reply = context.Pipe(duplex=False)
    process = context.Process(target=_perform, args=(home, step, reply))
    process.start()
    process.join(kill_after)
    process.kill()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL), "the step failed"
    return replies.poll()


def _perform(home: Home, step: Step, reply: Connection) -> None:
    os.environ.clear()
    os.environ.update(home.env)
    step(settings.load())
    reply.send(True)


def _state(home: Home) -> tuple[list[object], ...]:
    """Every message, every term of the index with its counts, and the saved files. Ids and times are left out."""
    with open_archive(settings.load(home.base), Viewer("person", raw=True)) as archive:
        wholes = map(archive.conversation, archive.conversations())
        chats = [[(each.role, each.kind, each.aside or "", each.text) for each in whole.messages] for whole in wholes]
        terms = archive.db.execute("SELECT * FROM passage_terms").fetchall()
    files = [(path.name, json.loads(path.read_bytes())["messages"]) for path in sorted(home.base.glob("chats/*.json"))]
    return sorted(chats), terms, files
