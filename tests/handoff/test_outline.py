"""Shortening a reply to its main points."""

import random

from chronicle.text.excerpts import GAP
from chronicle.text.outline import outline

PIECES = ["Word ", "語", ". ", "。", "\n", ":\n", "\n```\n", "\n# ", "\n- ", "\n  1. ", "\n| a |", "**", "\nFix: "]


def test_an_outline_keeps_to_its_size_and_to_the_order_of_its_text():
    rng = random.Random(1)
    for _ in range(2000):
        text, size = "".join(rng.choices(PIECES, k=rng.randrange(60))), rng.randrange(200)
        shown = outline(text, size)
        assert len(shown.encode()) <= size
        rest = iter(text)
        assert all(char in rest for char in "".join(shown.replace(GAP, "").split()))


def test_a_block_of_code_is_whole_or_missing():
    block = "```\nfee = 2\ntotal += fee\n```"
    text = f"The fee is now added to the total of every refund.\n{block}\nIt is never added twice to the same refund."
    assert {block in shown for size in range(200) if "```" in (shown := outline(text, size))} == {True}


def test_a_heading_that_states_the_verdict_is_kept_by_itself():
    text = (
        "The branch adds late fees to every refund in the shop.\n### Verdict: approved\n### Notes\n" + "- A note\n" * 50
    )
    assert "### Verdict: approved" in outline(text, 120)
