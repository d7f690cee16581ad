import pytest
from hypothesis import given
from hypothesis import strategies as st

from chronicle.progress import cues
from chronicle.progress.hints import may_put_off

LETTERS = st.sampled_from("abcdefghijklmnopqrstuvwxyz '-:,()")


@pytest.mark.parametrize("name", ["LABEL", "LEFT_HEADING", "NEXT_HEADING", "OBLIGATION", "STATUS", "LATER"])
@given(data=st.data())
def test_the_quick_test_passes_whatever_a_cue_matches(name, data):
    assert may_put_off(data.draw(st.from_regex(getattr(cues, name), fullmatch=True, alphabet=LETTERS)))
