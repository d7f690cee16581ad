"""Stretches of local time, as people name them in an option or in the middle of a question."""

import re
import time
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from itertools import chain, islice

from chronicle.errors import UsageError
from chronicle.text.date_phrases import COUNT, MONTHS, Days, Parts, Reading, count_of, months_before, parts_of, phrases

Span = tuple[float, float]

_IMPOSSIBLE = (ValueError, OverflowError, OSError)  # What datetime raises for a day that it can't place.
_SECONDS_A_DAY = 86_400
_SECONDS = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("min", "minute"), 60),
    **dict.fromkeys(("h", "hr", "hour"), 3600),
    **dict.fromkeys(("d", "day"), _SECONDS_A_DAY),
    **dict.fromkeys(("w", "wk", "week"), 7 * _SECONDS_A_DAY),
}
_MONTHS_IN = {"mo": 1, "month": 1, "y": 12, "yr": 12, "year": 12}
_AGE = rf"-?(?:(?P<decimal>\d+\.\d+|\d{{5,8}})|{COUNT}) ?(?P<unit>{'|'.join(_SECONDS | _MONTHS_IN)}|m)s?(?: ago)?"
_CLOCK = (
    r"(?:(.+?),? )??(?:at )?(\d\d?)(?=:| ?[ap]m)(?::(\d\d))?(?::(\d\d))? ?([ap]m)?(?: ?(utc|gmt|z|[+-]\d\d:?\d\d))?"
)

_HINT = re.compile(rf"\d|day|week|month|quarter|year|last |this |previous |[日天週周月]|\b(?:{'|'.join(MONTHS)})")
_LEAD_IN = (
    r"(?i)\b(in|on|during|since|from|until|till|before|after|around|between|through|by|of"
    rf"|(?=(?-i:[A-Z]))(?:{'|'.join(MONTHS)})\w* (?:to|and|or))\s+(?:the\s+)?$"
)
_MEASURE = r"(?i)\s*(?:ms|[kmg]i?b|px|%|(?:milli)?seconds|bytes|lines|rows|files|tokens|times|requests|items|chars)\b"
_ALSO_WORDS = {"may", "march", "mar", "dec", "oct", "sep"}
_MOST_NAMED = 12  # A pasted log has a date on every line, and each costs a sum for every hit.
_EDGE = 1000  # A question stands before or after a paste, so only this much of each end is read.


def period(text: str, now: float | None = None) -> Span:
    """The span [start, end) that an option's value names. For an instant, such as an age, the two are equal."""
    now = time.time() if now is None else now
    typed = " ".join(unicodedata.normalize("NFKC", text).lower().split()).strip("\"'")
    spans: list[Span] = []
    with suppress(*_IMPOSSIBLE):
        spans = _calendar_spans(typed, now) if (instant := _instant(typed, now)) is None else [(instant, instant)]
    if len(spans) == 1:
        return spans[0]
    shown = repr(text if len(text) <= 60 else text[:60] + "…")
    if spans:
        choices = " or ".join(date.fromtimestamp(start).isoformat() for start, _ in spans)
        raise UsageError(f"The date {shown} can be read in two ways. Use {choices}.")
    if minutes := re.fullmatch(r"(\d{1,4}) ?m(?: ago)?", typed):
        raise UsageError(f"The age {shown} can be read in two ways. Use {minutes[1]}min or {minutes[1]}mo.")
    raise UsageError(
        f"Can't read the date {shown}. Use a day or month such as 2026-03-20 or March 2026, "
        "an age such as 7d or 12h, or words such as yesterday or last week."
    )


def _instant(typed: str, now: float) -> float | None:
    if typed == "now":
        return now
    if re.fullmatch(r"\d{10}(\.\d+)?|\d{13}", typed):
        return float(typed) / (1000 if typed.isdigit() and len(typed) == 13 else 1)
    if (age := re.fullmatch(_AGE, typed)) and age["unit"] != "m":
        count = float(age["decimal"] or count_of(age["count"]))
        if age["unit"] in _SECONDS:
            return datetime.fromtimestamp(now - count * _SECONDS[age["unit"]]).timestamp()
        clock = datetime.fromtimestamp(now)
        whole, part = divmod(count * _MONTHS_IN[age["unit"]], 1)
        return datetime.combine(months_before(clock, int(whole)), clock.time()).timestamp() - part * 30 * _SECONDS_A_DAY
    if re.match(r"\d{4}-?\d\d-?\d\d[t ]\d\d", typed):
        with suppress(ValueError):
            return datetime.fromisoformat(typed.upper()).timestamp()
    return _time_of_day(typed, now)


def _time_of_day(typed: str, now: float) -> float | None:
    if not (clock := re.fullmatch(_CLOCK, typed)):
        return None
    day, hour, minute, second, half, zone = clock.groups("")
    spans = _calendar_spans(day or "today", now)
    if len(spans) != 1 or spans[0][1] - spans[0][0] > 1.5 * _SECONDS_A_DAY or (half and int(hour) > 12):
        return None
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    written = f"{date.fromtimestamp(spans[0][0])}T{hours:02}:{minute or '00'}:{second or '00'}"
    return datetime.fromisoformat(written + ("Z" if zone.isalpha() else zone)).timestamp()


def _calendar_spans(typed: str, now: float) -> list[Span]:
    """Every distinct reading of the whole text. A date with no year is the latest that has begun."""
    today = date.fromtimestamp(now)
    spans = []
    for pattern, reading in phrases():
        if match := pattern.fullmatch(typed.removeprefix("the ")):
            parts = parts_of(match)
            if _is_yearly(parts):
                years = range(today.year, today.year - 9, -1)  # Leap days can lie eight years apart.
                spans += [span for span in _in_years(reading, parts, years) if span[0] <= now][:1]
            else:
                with suppress(*_IMPOSSIBLE):
                    spans.append(_local(reading(parts, today)))
    return sorted(set(spans))


def _is_yearly(parts: Parts) -> bool:
    return "month" in parts and "year" not in parts and "which" not in parts


def _in_years(reading: Reading, parts: Parts, years: range) -> Iterator[Span]:
    for year in years:
        with suppress(*_IMPOSSIBLE):
            yield _local(reading(parts, date(year, 1, 1)))


def _local(days: Days) -> Span:
    start, end = (datetime(day.year, day.month, day.day).timestamp() for day in days)
    return start, end


@dataclass(frozen=True)
class NamedPeriod:
    """A period named in a query."""

    span: tuple[int, int]  # Its place in the query.
    times: tuple[Span, ...]  # What it may mean: one for each year if it names none, two if it is like 01/02/2024.

    def days_off(self, time: float) -> float:
        """How far outside the period a time lies."""
        return min(max(start - time, time - end, 0) for start, end in self.times) / _SECONDS_A_DAY


def named_periods(query: str, now: float | None = None) -> list[NamedPeriod]:
    """The days, weeks, months and years that a free-text query names, in order. It never raises."""
    if not _HINT.search(query.lower()):
        return []
    today = date.fromtimestamp(time.time() if now is None else now)
    found: dict[tuple[int, int], tuple[Span, ...]] = {}
    for pattern, reading in phrases():
        for match in islice(filter(_is_meant_as_date, _matches(pattern, query)), _MOST_NAMED):
            place = match.span()
            overlaps = any(start < match.end() and match.start() < end for start, end in found.keys() - {place})
            if not overlaps and (times := _times(reading, parts_of(match), today)):
                found[place] = found.get(place, ()) + times
    named = [NamedPeriod(place, times) for place, times in sorted(found.items())]
    return _with_ranges(named[:_MOST_NAMED], query)


def _matches(pattern: re.Pattern[str], query: str) -> Iterator[re.Match[str]]:
    if len(query) <= 2 * _EDGE:
        return pattern.finditer(query)
    head = (match for match in pattern.finditer(query, 0, _EDGE + 100) if match.start() < _EDGE)  # None cut short.
    return chain(head, pattern.finditer(query, len(query) - _EDGE))


def _times(reading: Reading, parts: Parts, today: date) -> tuple[Span, ...]:
    if _is_yearly(parts):
        return tuple(_in_years(reading, parts, range(today.year - 30, today.year + 2)))
    try:
        return (_local(reading(parts, today)),)
    except _IMPOSSIBLE:
        return ()


def _is_meant_as_date(match: re.Match[str]) -> bool:
    """Tell "in May" from "it may", and a year or a dotted date from a port, a size or a version."""
    parts, query = parts_of(match), match.string
    if not match[0].isascii():
        return True
    lead_in = re.search(_LEAD_IN, query[max(0, match.start() - 16) : match.start()])
    lead = lead_in[1].lower() if lead_in else ""
    month = parts.get("month", "")
    if parts.keys() == {"year"}:
        return lead in ("in", "during", "since") and not re.match(_MEASURE, query[match.end() : match.end() + 16])
    if month.isdigit():
        if "compact" in parts or ("day" not in parts and len(month) == 1):
            return bool(lead)
        return (
            parts["mark"] != "." or (len(month) == 2 == len(parts.get("day", ""))) or ("day" in parts and lead == "on")
        )
    if not month:
        return "weekday" not in parts or parts["weekday"].endswith("day") or "which" in parts
    if parts.keys() & {"year", "nth", "third", "weekday"}:
        return True
    if month in _ALSO_WORDS and match["month"].islower():
        return "ordinal" in parts or parts.get("which") == "last" or (bool(lead) and "which" not in parts)
    return bool(lead) or "day" in parts or "which" in parts


def _with_ranges(named: list[NamedPeriod], query: str) -> list[NamedPeriod]:
    """Join the two ends of "from 3 May to 9 May" and "between March and June 2026"."""
    joined: list[NamedPeriod] = []
    for each in named:
        if joined and _joins(joined[-1], each, query) and (times := _from_to(joined[-1].times, each.times)):
            joined[-1] = NamedPeriod((joined[-1].span[0], each.span[1]), times)
        else:
            joined.append(each)
    return joined


def _joins(first: NamedPeriod, second: NamedPeriod, query: str) -> bool:
    link = query[first.span[1] : second.span[0]].strip().lower()
    after_between = query[: first.span[0]].rstrip().lower().endswith("between")
    return link in ("to", "until", "till", "through", "-", "–", "..") or (link == "and" and after_between)


def _from_to(firsts: tuple[Span, ...], lasts: tuple[Span, ...]) -> tuple[Span, ...]:
    spans = ((start, end) for start, _ in firsts for _, end in lasts)
    return tuple((start, end) for start, end in spans if 0 < end - start <= 365 * _SECONDS_A_DAY)
