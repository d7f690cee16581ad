from hypothesis import given
from hypothesis import strategies as st

from chronicle.sources.kit.protobuf import Fields
from support.databases import proto


def test_a_path_leads_through_nested_and_repeated_fields():
    fields = Fields(proto((19, [(3, [(1, "hi")]), (3, [(1, "Zoë")])]), (140, 2**40)))
    assert fields.texts(19, 3, 1) == ["hi", "Zoë"]
    assert fields.number(140) == 2**40
    assert (fields.text(19, 2), fields.number(19), fields.damaged) == ("", None, False)


def test_fixed_size_fields_are_skipped():
    assert Fields(b"\x0d1234\x1112345678" + proto((3, "after"))).text(3) == "after"


@given(st.lists(st.text(), min_size=1), st.data())
def test_a_truncated_message_keeps_its_whole_fields_and_says_when_one_is_lost(texts, data):
    whole = proto(*((1, text) for text in texts))
    cut = whole[: data.draw(st.integers(0, len(whole)))]
    fields = Fields(cut)
    kept = fields.texts(1)
    assert kept == texts[: len(kept)]
    assert fields.damaged == (proto(*((1, text) for text in kept)) != cut)


@given(st.binary())
def test_whatever_follows_a_field_cannot_corrupt_it(junk):
    assert Fields(proto((1, [(2, "kept")])) + junk).text(1, 2) == "kept"
