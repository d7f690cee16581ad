from hypothesis import given
from hypothesis import strategies as st

from chronicle.model import Message
from chronicle.render.text import fold_code, page_of
from chronicle.text.encoding import byte_size
from chronicle.text.splitter import PASSAGE_CHARS, shorten, split_into_parts, split_into_passages

TEXTS = st.lists(st.sampled_from(["word ", "End. ", "\n", "認", "x" * 700]), min_size=1, max_size=40).map("".join)


def dialogue(*texts, gap=1):
    return [
        Message(("user", "assistant")[position % 2], text, 1e9 + position * gap) for position, text in enumerate(texts)
    ]


@given(st.lists(TEXTS, max_size=6))
def test_passages_cover_all_text_once_and_stay_small(texts):
    packed = list(split_into_passages((position, text, None) for position, text in enumerate(texts)))
    assert "".join(texts[position][start:end] for passage in packed for position, start, end in passage) == "".join(
        texts
    )
    assert all(sum(end - start for _, start, end in passage) <= PASSAGE_CHARS for passage in packed)


def test_a_pause_ends_a_passage_and_a_part():
    assert len(list(split_into_passages([(0, "a", 0.0), (1, "b", 1800.0), (2, "c", 3601.0)]))) == 2
    assert split_into_parts(dialogue("a", "b", gap=1801)) == [range(1), range(1, 2)]


def test_a_change_of_topic_starts_a_part():
    assert split_into_parts(dialogue(*["webhook retry backoff"] * 6, *["logo colour contrast"] * 6)) == [
        range(6),
        range(6, 12),
    ]
    assert split_into_parts(dialogue(*["webhook retry backoff"] * 12)) == [range(12)]


@given(TEXTS, st.integers(8, 200))
def test_pages_join_up_to_the_whole_text(text, budget):
    text = text[:900]
    pages = [page_of(text, page, budget)[0] for page in range(1, page_of(text, 1, budget)[1] + 1)]
    assert ("".join(pages), max(map(byte_size, pages)) <= budget) == (text, True)
    assert len(shorten(text, budget)) <= budget + 1


def test_only_long_closed_code_is_folded():
    long, short = "x = 1\n" * 9, "```sh\nls\n```"
    assert fold_code(f"a\n````py\n```\n{long}````\n{short}") == f"a\n[py code, 10 lines]\n{short}"
    assert fold_code(f"```py\n{long}") == f"```py\n{long}"
