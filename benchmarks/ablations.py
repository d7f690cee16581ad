"""How to switch off each step of the real ranking, for `recall.py --ablate`."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from unittest.mock import patch

from chronicle.archive import bm25, index, passages
from chronicle.archive.database import connect
from chronicle.archive.passages import PassageKind
from chronicle.search import query, ranking, scoring, spelling
from chronicle.settings import Settings

Removal = Callable[[Settings], AbstractContextManager[object]]


def patching(module: object, name: str, value: object) -> Removal:
    return lambda _: patch.object(module, name, value)


@contextmanager
def without_titles(_: Settings) -> Iterator[None]:
    with patch.object(scoring, "_TITLE_WEIGHT", 0), patch.dict(ranking._KIND_WEIGHTS, {PassageKind.TITLE: 0}):
        yield


@contextmanager
def without_prose_in_tools(settings: Settings) -> Iterator[None]:
    """Index again without it. With a weight of 0 it would still count in words' rarity and in whole conversations."""
    with patch.multiple(passages, written_text=lambda _: "", subagent_report=lambda _: ""):
        reindex(settings)
        yield
    reindex(settings)


def reindex(settings: Settings) -> None:
    with connect(settings) as db:
        index.rebuild(db)


STEPS: dict[str, Removal] = {
    "dropping stop words": patching(query, "STOP_WORDS", frozenset()),
    "pairs of words": patching(query, "pairwise", lambda _: ()),
    "the user's extra weight": patching(bm25, "_COLUMN_WEIGHTS", "0.8, 0.8, 0.8"),
    "flattened rarity": patching(ranking, "_IDF_EXPONENT", 1),
    "the whole-conversation score": patching(scoring, "_WHOLE_WEIGHT", 0),
    "the title": without_titles,
    "the second and third passage": patching(scoring, "_PASSAGE_WEIGHTS", (1, 0, 0)),
    "dates": patching(scoring, "_DATE_WEIGHT", 0),
    "correcting typos": patching(spelling, "_MAX_CORRECTIONS", 0),
    "prose written through tools": without_prose_in_tools,
}
