"""Measure search and blame on a real history, over MCP, as an agent in its checkout would use them.

python benchmarks/real_recall.py HOME [QUESTIONS.json...] [--embed] [--blame 100] [--misses]

HOME comes from real_history.py. A file of questions is JSON, in which other keys are ignored:
    {"questions": [{"text": "Why did we drop the cache?", "kind": "why",
                    "conversations": [the app's own id of each conversation that answers it],
                    "evidence": [short quotations from them, any one of which is the answer]}]}
`kind` is any name to group by. A question that was never discussed has no conversations and no evidence.

The figures are percentages:
    first    A labelled conversation is the top hit.
    five     One is among the top five.
    shown    The reply to `search_history` quotes the evidence, apart from case, spacing and punctuation.
    read     That reply quotes it, or the reply to `get_chat_logs` with the top hit and the same query does.
    doubted  Of the questions that were never discussed: the result is empty or marked weak.
    trusted  Of the questions that count for `first`: the result is not marked weak.
    line     Blame of PATH:LINE puts a conversation that wrote the line first. trailers.py makes the labels.
    commit   Blame of a hash puts a conversation behind the commit first.
A question counts for neither `shown` nor `read` if the search's reply is over 4 KB or the reading's is over 8 KB.
"""

import argparse
import json
import os
import re
import shutil
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from random import Random
from statistics import median
from typing import TypedDict

import msgspec
import real_history
from harness import Home, Server, scratch_home, time_call
from trailers import Labels

from chronicle.api.context import NO_FILTERS, Context, Viewer
from chronicle.api.conversations import locate_all
from chronicle.search.embeddings.config import models_folder
from chronicle.settings import Settings

MAX_SEARCH_BYTES, MAX_READ_BYTES = 4096, 8192

_SEARCH_FIGURES = ("first", "five", "shown", "read", "doubted", "trusted")
_DOWNLOAD_VARIABLE = re.compile(r"HF_HUB_.*|HF_ENDPOINT|SSL_CERT_.*|.*_CA_BUNDLE|.*_PROXY", re.IGNORECASE)


class Question(TypedDict):
    text: str
    kind: str
    conversations: list[str]
    evidence: list[str]


class Trial(msgspec.Struct):
    query: str
    marks: dict[str, bool]  # Only for the figures in which it takes part.
    kind: str = ""
    reply_bytes: int = 0
    seconds: float = 0


def load_questions(path: Path) -> list[Question]:
    try:
        return msgspec.convert(json.loads(path.read_bytes())["questions"], list[Question])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise SystemExit(f"Can't read questions from {path}: {error!r}. real_recall.py gives the format.") from error


def quotes_any(reply: str, evidence: Iterable[str]) -> bool:
    def words(text: str) -> str:
        return re.sub(r"[\W_]+", " ", text.casefold()).strip()

    return any(quotation in words(reply) for quotation in map(words, evidence) if quotation)


def ask(server: Server, question: Question) -> Trial:
    query, started = question["text"], time.perf_counter()
    reply = server.call("search_history", query=query)
    trial = Trial(query, {}, question["kind"], len(reply.encode()), time.perf_counter() - started)
    result = json.loads(server.call("search_history", query=query, format="json"))
    hits, marks = result["hits"], trial.marks
    if not question["conversations"]:
        marks["doubted"] = not hits or result.get("weak", False)
        return trial
    for figure, count in (("first", 1), ("five", 5)):
        marks[figure] = any(hit["external_id"] in question["conversations"] for hit in hits[:count])
    if marks["first"]:
        marks["trusted"] = not result.get("weak", False)
    reading = server.call("get_chat_logs", chat_id=hits[0]["id"], query=query) if hits else ""
    affordable = trial.reply_bytes <= MAX_SEARCH_BYTES and len(reading.encode()) <= MAX_READ_BYTES
    marks["shown"] = affordable and quotes_any(reply, question["evidence"])
    marks["read"] = marks["shown"] or (affordable and quotes_any(reading, question["evidence"]))
    return trial


def percentages(trials: Sequence[Trial], figures: Iterable[str]) -> str:
    columns = {figure: [trial.marks[figure] for trial in trials if figure in trial.marks] for figure in figures}
    return ", ".join(
        f"{figure} {100 * sum(marks) / len(marks):.1f} ({sum(marks)}/{len(marks)})"
        for figure, marks in columns.items()
        if marks
    )


def print_misses(trials: Iterable[Trial]) -> None:
    for trial in trials:
        if missed := [figure for figure, passed in trial.marks.items() if not passed]:
            print(f"  missed {', '.join(missed)}: {trial.query!r}")


def measure_search(home: Home, files: Mapping[Path, Sequence[Question]], misses: bool) -> float:
    """Print each file's figures, and return the median time of a search in seconds."""
    times = []
    with Server(home) as server:
        server.call("search_history", query="warm up")
        for file, questions in files.items():
            trials = [ask(server, question) for question in questions]
            times += [trial.seconds for trial in trials]
            print(f"{file.name}: {percentages(trials, _SEARCH_FIGURES)}")
            by_kind = defaultdict(list)
            for trial in trials:
                by_kind[trial.kind].append(trial)
            for kind, group in sorted(by_kind.items()):
                print(f"  {kind}: {percentages(group, _SEARCH_FIGURES)}; {median_reply(group)}")
            print(f"  all kinds: {median_reply(trials)}", flush=True)
            print_misses(trials if misses else ())
    return median(times)


def median_reply(trials: Iterable[Trial]) -> str:
    return f"median reply {median(trial.reply_bytes for trial in trials):,.0f} bytes"


def measure_blame(home: Home, count: int, misses: bool) -> None:
    labels, trials = Labels(home.path), []
    with Server(home) as server:
        for figure, cases in (("line", labels.lines(Random(1))), ("commit", labels.commits(Random(1)))):
            for query, conversations in islice(cases, count):
                arguments = {"method": "blame", "query": query, "format": "json"}
                result = server.request("tools/call", name="search_history", arguments=arguments)
                hits = [] if result.get("isError") else json.loads(result["content"][0]["text"])["hits"]
                trials.append(Trial(query, {figure: bool(hits) and hits[0]["external_id"] in conversations}))
    print(f"Blame: {percentages(trials, ('line', 'commit')) or 'no commit leads to a conversation'}", flush=True)
    print_misses(trials if misses else ())


def embed(home: Home) -> None:
    """The models are first installed in an empty home, so that their download is not timed."""
    with scratch_home() as empty:
        empty.env |= {name: value for name, value in os.environ.items() if _DOWNLOAD_VARIABLE.fullmatch(name)}
        empty.run("embed")
        shutil.copytree(models_folder(Settings(empty.base)), models_folder(Settings(home.base)))
    seconds, megabytes = time_call(home.run, "embed"), dialogue_bytes(home) / 1e6
    rate = f"{seconds / megabytes:.0f} s for each MB, on {os.cpu_count()} cores"
    print(f"Embedded {megabytes:.2f} MB of dialogue in {seconds:.0f} s: {rate}", flush=True)


def dialogue_bytes(home: Home) -> int:
    ctx = Context(Settings(home.base), Viewer("person"))
    with ctx.archive() as archive:
        conversations = [target.conversation for target in locate_all(ctx, (), NO_FILTERS)]
        return sum(len(message.text.encode()) for each in conversations for message in archive.dialogue(each))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    parser.add_argument("questions", nargs="*", type=Path)
    parser.add_argument("--embed", action="store_true", help="ask again with the models, which it downloads")
    parser.add_argument("--blame", type=int, default=100, metavar="N", help="how many lines and commits; 0 skips it")
    parser.add_argument("--misses", action="store_true", help="list what was answered wrongly")
    args = parser.parse_args()
    files = {file: load_questions(file) for file in args.questions}
    if not all(files.values()) or (args.embed and not files):
        parser.error("there are no questions to ask")
    with real_history.synced(args.home) as home:
        if files:
            by_words = measure_search(home, files, args.misses)
            print(f"Median search: {by_words * 1e3:.0f} ms")
        if args.blame:
            measure_blame(home, args.blame, args.misses)
        if args.embed:
            embed(home)
            by_meaning = measure_search(home, files, args.misses)
            print(f"Median search with the models: {by_meaning / by_words:.1f}x ({by_meaning * 1e3:.0f} ms)")


if __name__ == "__main__":
    main()
