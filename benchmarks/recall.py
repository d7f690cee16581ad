"""Measure how often ranked search puts the labelled conversation first, and what each step of the ranking is worth.

python benchmarks/recall.py [SET.json[.gz]...] [--real HOME --questions FILE.json...] [--ablate] [--embed]

labelled.py describes a set, and real_recall.py a file of questions. HOME comes from real_history.py. Searches run in
this process. "Reordered" counts the questions whose ten hits differ from the default's.
"""

import argparse
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import real_history
from ablations import STEPS
from labelled import load_set, temporary_archive, to_conversations
from msgspec.structs import replace
from real_recall import load_questions

from chronicle.api import embeddings
from chronicle.api.context import Context, Viewer
from chronicle.api.search import search
from chronicle.search.embeddings.config import models_folder
from chronicle.settings import Settings

DEFAULT = "default"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"


class Answer(NamedTuple):
    hits: list[str]
    rank: float  # Of the first labelled conversation, or infinity if none is a hit.


Variants = dict[str, list[Answer]]


def ask(ctx: Context, questions: Iterable[Any]) -> list[Answer]:
    answers = []
    with ctx.snapshot():
        for question in questions:
            hits = [hit.conversation.external_id for hit in search(ctx, question["text"]).hits]
            ranks = (rank for rank, hit in enumerate(hits, 1) if hit in question["conversations"])
            answers.append(Answer(hits, next(ranks, float("inf"))))
    return answers


def ask_by_words(ctx: Context, questions: Sequence[Any], ablate: bool) -> Variants:
    variants = {DEFAULT: ask(ctx, questions)}
    for step, remove in STEPS.items() if ablate else ():
        with remove(ctx.settings):
            variants[f"without {step}"] = ask(ctx, questions)
    return variants


def ask_by_meaning(ctx: Context, questions: Sequence[Any], ablate: bool, store: Settings) -> Variants:
    """The models are downloaded once, into `store`, and copied from there."""
    options = replace(ctx.settings.options, embeddings={"reranker": RERANKER if ablate else ""})
    reranking = Context(replace(ctx.settings, options=options), ctx.viewer)
    embeddings.enable(Context(replace(store, options=options), Viewer("person")))
    shutil.copytree(models_folder(store), models_folder(ctx.settings))
    embeddings.enable(reranking)
    variants = {"with vectors": ask(ctx, questions)}
    if ablate:
        variants["with vectors and a cross-encoder"] = ask(reranking, questions)
    return variants


def measure_set(haystacks: Iterable[Any], ablate: bool, store: Settings | None) -> Variants:
    totals: Variants = defaultdict(list)
    for haystack in haystacks:
        with temporary_archive(to_conversations(haystack)) as ctx:
            variants = ask_by_words(ctx, haystack["questions"], ablate)
            if store:
                variants |= ask_by_meaning(ctx, haystack["questions"], ablate, store)
        for name, answers in variants.items():
            totals[name] += answers
    return totals


def measure_real(folder: Path, files: Iterable[Path], ablate: bool) -> dict[Path, Variants]:
    """The files' questions are asked together, because one ablation builds the index again."""
    asked = [(file, question) for file in files for question in load_questions(file) if question["conversations"]]
    with real_history.synced(folder) as home:
        ctx = Context(Settings(home.base), Viewer("agent", str(home.folder)))
        variants = ask_by_words(ctx, [question for _, question in asked], ablate)
    by_file: dict[Path, Variants] = defaultdict(lambda: defaultdict(list))
    for name, answers in variants.items():
        for (file, _), answer in zip(asked, answers, strict=True):
            by_file[file][name].append(answer)
    return by_file


def report(title: str, variants: Variants) -> None:
    count = len(variants[DEFAULT])
    print(f"{title}, {count} questions")
    for name, answers in variants.items():
        first, five = (100 * sum(answer.rank <= cutoff for answer in answers) / count for cutoff in (1, 5))
        reciprocal = sum(1 / answer.rank for answer in answers) / count
        reordered = sum(one.hits != other.hits for one, other in zip(answers, variants[DEFAULT], strict=True))
        figures = f"hit@1 {first:.1f}, hit@5 {five:.1f}, MRR@10 {reciprocal:.3f}"
        print(f"  {name}: {figures}" + ("" if name == DEFAULT else f", reordered {reordered}"), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="*", type=Path)
    parser.add_argument("--real", type=Path, metavar="HOME")
    parser.add_argument("--questions", nargs="+", type=Path, default=[], metavar="FILE")
    parser.add_argument("--ablate", action="store_true", help="also run without each step in turn")
    parser.add_argument("--embed", action="store_true", help="also run the sets with the models, which it downloads")
    parser.add_argument("--haystacks", type=int, metavar="N", help="only the first N of each set")
    args = parser.parse_args()
    if bool(args.real) != bool(args.questions) or not (args.sets or args.real):
        parser.error("give labelled sets, or both --real and --questions")
    with tempfile.TemporaryDirectory(prefix="chronicle-models-") as folder:
        store = Settings(Path(folder)) if args.embed else None
        for labelled in map(load_set, args.sets):
            report(labelled["name"], measure_set(labelled["haystacks"][: args.haystacks], args.ablate, store))
    if args.real:
        for file, variants in measure_real(args.real, args.questions, args.ablate).items():
            report(file.name, variants)


if __name__ == "__main__":
    main()
