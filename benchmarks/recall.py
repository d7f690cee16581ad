"""Measure how often ranked search puts the labelled conversation first, and how much each feature contributes.

python benchmarks/recall.py SET.json[.gz]... [--ablate] [--embed] [--haystacks N]
"""

import argparse
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

from labelled import load_set, temporary_archive, to_conversations
from msgspec.structs import replace

from chronicle.api import embeddings
from chronicle.api.context import Context, Viewer
from chronicle.api.search import search
from chronicle.archive import bm25
from chronicle.search import query, scoring, spelling
from chronicle.search.embeddings.config import models_folder
from chronicle.settings import Settings

Variants = dict[str, AbstractContextManager[object]]


def ablations() -> Variants:
    """Return patches that each disable one feature of the real search."""
    return {
        "without dropping stop words": patch.object(query, "STOP_WORDS", frozenset()),
        "without pairs of words": patch.object(query, "pairwise", lambda words: ()),
        "without the user's extra weight": patch.object(bm25, "_COLUMN_WEIGHTS", "0.8, 0.8, 0.4"),
        "without the second and third passage": patch.object(scoring, "_PASSAGE_WEIGHTS", (1, 0, 0)),
        "without coverage": patch.object(scoring, "_COVERAGE_WEIGHT", 0),
        "without dates": patch.object(scoring, "_DATE_WEIGHT", 0),
        "without spelling": patch.object(spelling, "_MAX_CORRECTIONS", 0),
    }


def find_ranks(ctx: Context, questions: Sequence[Any]) -> list[float]:
    """Return each question's rank of its first labelled conversation among ten hits, or infinity if there is none."""
    found = []
    with ctx.snapshot():
        for question in questions:
            hits = enumerate(search(ctx, question["text"]).hits, 1)
            labelled = (rank for rank, hit in hits if hit.conversation.external_id in question["conversations"])
            found.append(next(labelled, float("inf")))
    return found


def embed(ctx: Context, store: Settings) -> None:
    """Embed an archive. The models are downloaded once, into `store`, and copied from there."""
    embeddings.enable(Context(store, Viewer("person")))
    shutil.copytree(models_folder(store), models_folder(ctx.settings))
    embeddings.enable(ctx)


def measure(haystacks: Sequence[Any], ablate: bool, store: Settings | None) -> dict[str, list[float]]:
    found = defaultdict(list)
    for haystack in haystacks:
        with temporary_archive(to_conversations(haystack)) as ctx:
            for name, variant in ({"default": nullcontext()} | (ablations() if ablate else {})).items():
                with variant:
                    found[name] += find_ranks(ctx, haystack["questions"])
            if store:
                embed(ctx, store)
                if ablate:
                    options = replace(ctx.settings.options, embeddings={"reranker": ""})
                    without_reranker = Context(replace(ctx.settings, options=options), ctx.viewer)
                    found["with vectors alone"] += find_ranks(without_reranker, haystack["questions"])
                found["with vectors and cross-encoder"] += find_ranks(ctx, haystack["questions"])
    return found


def summarize(found: Sequence[float]) -> str:
    first, five = (100 * sum(rank <= cutoff for rank in found) / len(found) for cutoff in (1, 5))
    return f"hit@1 {first:.1f}, hit@5 {five:.1f}, MRR@10 {sum(1 / rank for rank in found) / len(found):.3f}"


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="+", type=Path, help="see labelled.py for the format")
    parser.add_argument("--ablate", action="store_true", help="also run without each feature in turn")
    parser.add_argument("--embed", action="store_true", help="also run with the default models, which it downloads")
    parser.add_argument("--haystacks", type=int, metavar="N", help="only the first N of each set")
    args = parser.parse_args(argv)
    with tempfile.TemporaryDirectory(prefix="chronicle-models-") as folder:
        for labelled in map(load_set, args.sets):
            store = Settings(Path(folder)) if args.embed else None
            for name, found in measure(labelled["haystacks"][: args.haystacks], args.ablate, store).items():
                print(f"{labelled['name']}, {name}: {summarize(found)} on {len(found)} questions", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
