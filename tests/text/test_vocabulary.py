from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from chronicle.text import words

PIECES = st.sampled_from(["12→", "getUser", "C++", "c#", "café", "認証", "pool", "x", " ", "\n", ",", ".", "_"])


@given(st.lists(st.lists(PIECES, max_size=30).map("".join), max_size=3))
def test_a_vocabulary_has_the_texts_words_wherever_they_are_cut(texts):
    with patch.object(words, "_STRETCH_BYTES", 5):
        found = words.vocabulary(*texts).decode().split()
    assert set(found) == {word for text in texts for word in words.words(text)}
