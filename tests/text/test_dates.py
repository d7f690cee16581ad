import pytest
from hypothesis import given
from hypothesis import strategies as st

from chronicle.text.dates import iso, parse_timestamp


@pytest.mark.parametrize(
    "written",
    [
        *(1774000800, 1774000800000, " 1774000800 ", "1774000800,0", "1.7740008E+9", "1,774,000,800", "1 774 000 800"),
        *("2026-03-20T12:00:00+02:00", "2026-03-20 10:00:00 UTC", "2026/03/20 10:00Z", "2026年3月20日 19:00 JST"),
        *("20.03.2026 11:00 CET", "20/03/2026 10:00 GMT", "3/20/26 3:00 AM PDT", "3/20/2026 at 11:00:00 GMT+1"),
        *("Fri, 20 Mar 2026 10:00:00 +0000", "March 20th, 2026 10:00\u202fAM UTC", "20-Mar-26 10:00 UTC"),
        "Fri Mar 20 2026 11:00:00 GMT+0100 (Central European Standard Time)",
    ],
)
def test_the_usual_spellings_give_the_same_timestamp(written):
    assert iso(parse_timestamp(written)) == "2026-03-20T10:00:00Z"


@pytest.mark.parametrize("written", ["01/02/2024", "1-2-24 10:00", "2024", "10:00", "0001-01-01T00:00:00Z", 0, True])
def test_an_ambiguous_or_incomplete_date_gives_none(written):
    assert parse_timestamp(written) is None


def test_day_first_resolves_an_ambiguous_date():
    assert [iso(parse_timestamp("01/02/2024 0:00Z", first))[:10] for first in (True, False)] == [
        "2024-02-01",
        "2024-01-02",
    ]


@given(st.lists(st.sampled_from([*"0129/-.:+ TZ", "2026", "March", "GMT", "PM", "99999"]), max_size=12).map("".join))
def test_any_text_gives_a_printable_timestamp_or_none(written):
    seconds = parse_timestamp(written)
    assert seconds is None or iso(seconds).endswith("Z")
