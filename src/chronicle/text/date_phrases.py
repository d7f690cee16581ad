"""The ways that people write a day, week, month or year, and the calendar days that each one means."""

import re
from collections.abc import Callable
from datetime import date, timedelta
from functools import cache

Days = tuple[date, date]  # The first day, and the day after the last.
Parts = dict[str, str]  # A phrase's named groups, in lower case, without those that are absent.
Reading = Callable[[Parts, date], Days]  # Given today. Raises ValueError or OverflowError for a day that never was.

DAY = timedelta(days=1)
WEEK = timedelta(days=7)
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_ORDINALS = {"first": 0, "1st": 0, "second": 1, "2nd": 1, "third": 2, "3rd": 2, "fourth": 3, "4th": 3}
_THIRDS = {"early": 0, "start": 0, "beginning": 0, "mid": 1, "middle": 1, "late": 2, "end": 2}
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 0}  # Northern, by their first month.
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_UNITS_BACK = {
    **dict.fromkeys(("today", "tonight", "this morning", "this afternoon", "this evening", "今日", "今天"), ("day", 0)),
    **dict.fromkeys(("yesterday", "last night", "昨日", "昨天"), ("day", 1)),
    **dict.fromkeys(("day before yesterday", "一昨日", "前天"), ("day", 2)),
    **dict.fromkeys(("今週", "本周"), ("week", 0)),
    **dict.fromkeys(("先週", "上周"), ("week", 1)),
    **dict.fromkeys(("今月", "本月"), ("month", 0)),
    **dict.fromkeys(("先月", "上个月"), ("month", 1)),
}

COUNT = rf"(?P<count>\d{{1,4}}|an?|{'|'.join(_NUMBERS)}|(?:a )?couple(?: of)?|(?:a )?few)"
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])"
)
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_AND_YEAR = rf"(?:\.?(?:,? |[,/-]| of )?{_YEAR})?"
_DAY = r"(?P<day>\d\d?)(?P<ordinal>st|nd|rd|th)?"
_TO_DAY = r"(?:(?:-|–| to | and )(?P<until>\d\d?)(?:st|nd|rd|th)?)?"
_WEEKDAY = r"(?P<weekday>(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|wed|thu(?:rs?)?|fri|sat|sun)"
_UNIT = r"(?P<unit>day|weekend|week|month|quarter|year)"
_LAST = r"(?P<which>this|last|previous)"


def count_of(word: str) -> int:
    if word.isdigit():
        return int(word)
    return _NUMBERS.index(word) + 1 if word in _NUMBERS else 3 if "few" in word else 2 if "couple" in word else 1


def months_before(day: date, count: int) -> date:
    """The same day of that month, or its last."""
    first, end = _months(day.year, day.month - count, 1)
    return min(first + (day.day - 1) * DAY, end - DAY)


def _months(year: int, month: int, count: int) -> Days:
    start = year * 12 + month - 1
    return date(start // 12, start % 12 + 1, 1), date((start + count) // 12, (start + count) % 12 + 1, 1)


def _unit_before(today: date, unit: str, count: int) -> Days:
    """The calendar day, week, month and so on that lies `count` of them before today's."""
    if unit in _MONTHS_IN:
        size = _MONTHS_IN[unit]
        return _months(today.year, today.month - (today.month - 1) % size - count * size, size)
    if unit == "day":
        return today - count * DAY, today - (count - 1) * DAY
    monday = today - today.weekday() * DAY - count * WEEK
    return monday + (5 * DAY if unit == "weekend" else timedelta()), monday + WEEK


def _year_and_month(parts: Parts, today: date) -> tuple[int, int]:
    month = int(parts["month"]) if parts["month"].isdigit() else MONTHS.index(parts["month"][:3]) + 1
    if not 1 <= month <= 12:
        raise ValueError("no such month")
    if "year" in parts:
        return int(parts["year"]), month
    return today.year - (parts.get("which") in ("last", "previous") and month >= today.month), month


def _day(parts: Parts, today: date) -> Days:
    first = date(*_year_and_month(parts, today), int(parts["day"]))
    return first, max(first, first.replace(day=int(parts.get("until", first.day)))) + DAY


def _month(parts: Parts, today: date) -> Days:
    return _months(*_year_and_month(parts, today), 1)


def _weeks_of_month(parts: Parts, today: date) -> Days:
    first, end = _month(parts, today)
    nth = _ORDINALS.get(parts["nth"])
    if parts["unit"] == "weekend":
        saturdays = [day for n in range((end - first).days) if (day := first + n * DAY).weekday() == 5]
        saturday = saturdays[-1 if nth is None else nth]
        return saturday, saturday + 2 * DAY
    length = {"day": DAY, "week": WEEK, "half": 15 * DAY}[parts["unit"]] * count_of(parts.get("count", "1"))
    if nth is None or (nth, parts["unit"]) == (1, "half"):
        return end - length, end
    return first + nth * length, first + (nth + 1) * length


def _third_of_month(parts: Parts, today: date) -> Days:
    first, end = _month(parts, today)
    edges = (first, first + 10 * DAY, first + 20 * DAY, end)
    return edges[_THIRDS[parts["third"]]], edges[_THIRDS[parts["third"]] + 1]


def _iso_week(parts: Parts, today: date) -> Days:
    monday = date.fromisocalendar(int(parts["year"]), int(parts["week"]), 1)
    return monday, monday + WEEK


def _quarter(parts: Parts, today: date) -> Days:
    month = _SEASONS[parts["season"]] if "season" in parts else int(parts["quarter"]) * 3 - 2
    return _months(int(parts["year"]), month, 3)


def _year(parts: Parts, today: date) -> Days:
    return _months(int(parts["year"]), 1, 12)


def _word(parts: Parts, today: date) -> Days:
    return _unit_before(today, *_UNITS_BACK[parts["word"]])


def _units_ago(parts: Parts, today: date) -> Days:
    count = count_of(parts["count"]) if "count" in parts else int(parts["which"] != "this")
    return _unit_before(today, parts["unit"], count)


def _up_to_today(parts: Parts, today: date) -> Days:
    count, unit = count_of(parts.get("count", "1")), parts["unit"]
    if unit in _MONTHS_IN:
        return months_before(today, count * _MONTHS_IN[unit]), today + DAY
    return today - count * (DAY if unit == "day" else WEEK), today + DAY


def _weekday(parts: Parts, today: date) -> Days:
    back = (today.weekday() - _WEEKDAYS.index(parts["weekday"][:3])) % 7
    return _unit_before(today, "day", back or (7 if parts.get("which", "this") != "this" else 0))


# Where two overlap, the earlier line wins. A space stands for any short run of white space.
_PHRASES: tuple[tuple[str, Reading], ...] = (
    (rf"{_YEAR}(?P<mark>[-/._\s])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)(?:t\d\d:[\d:.]{{2,16}}z?)?", _day),
    (rf"(?P<day>\d\d?)(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark){_YEAR}", _day),
    (rf"(?P<month>\d\d?)(?P<mark>[-/])(?P<day>\d\d?)(?P=mark){_YEAR}", _day),
    (rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)(?P<compact>)", _day),
    (rf"(?:{_YEAR}[年년]\s?)?(?P<month>\d\d?)[月월]\s?(?P<day>\d\d?)[日号일]", _day),
    (rf"(?:{_YEAR}[年년]\s?)?(?P<month>\d\d?)[月월]", _month),
    (rf"{_YEAR}(?:-| )?w(?P<week>\d\d?)", _iso_week),
    (rf"{_YEAR}(?:[-/]| ){_MONTH}(?:[-/]| ){_DAY}", _day),
    (rf"(?:{_WEEKDAY},? )?{_DAY}{_TO_DAY}(?:\.? | of |[-/])?{_MONTH}{_AND_YEAR}", _day),
    (rf"(?:{_WEEKDAY},? )?{_MONTH}(?:\.? |[-/])(?:the )?{_DAY}{_TO_DAY}(?![\d:]){_AND_YEAR}", _day),
    (
        rf"(?P<nth>{'|'.join(_ORDINALS)}|last|final) (?:{COUNT} )?(?P<unit>day|weekend|week|half)s? (?:of|in) "
        rf"{_MONTH}{_AND_YEAR}",
        _weeks_of_month,
    ),
    (rf"(?P<third>{'|'.join(_THIRDS)})(?: of | |-){_MONTH}{_AND_YEAR}", _third_of_month),
    (rf"{_YEAR}(?:[-/]| ){_MONTH}", _month),
    (rf"(?:{_LAST} )?{_MONTH}{_AND_YEAR}", _month),
    (rf"{_YEAR}(?P<mark>[-/.])(?P<month>\d\d?)(?![-/]\d)", _month),
    (rf"(?<!\d[-/])(?P<month>\d\d?)(?P<mark>[-/.]){_YEAR}", _month),
    (rf"{_YEAR}(?:-| )?q(?P<quarter>[1-4])", _quarter),
    (rf"(?:q(?P<quarter>[1-4])|(?P<season>{'|'.join(_SEASONS)}))(?: of | |-){_YEAR}", _quarter),
    (rf"(?P<word>{'|'.join(_UNITS_BACK)})", _word),
    (rf"{COUNT} {_UNIT}s? (?:ago|back)", _units_ago),
    (rf"(?:last|past|previous) {COUNT} {_UNIT}s?", _up_to_today),
    (rf"past {_UNIT}", _up_to_today),
    (rf"{_LAST} {_UNIT}(?! of\b)", _units_ago),
    (rf"(?:{_LAST} )?{_WEEKDAY}", _weekday),
    (rf"{_YEAR}[年년]?", _year),
)


@cache
def phrases() -> tuple[tuple[re.Pattern[str], Reading], ...]:
    """Each pattern matches whole words only, and never a piece of a dotted number."""
    before, after = r"(?<!\w)(?<!\d[.:])", r"(?:(?<![\x00-\x7f])|(?!\w|\.\d))"
    return tuple(
        (re.compile(before + pattern.replace(" ", r"\s{1,3}") + after, re.I | re.A), reading)
        for pattern, reading in _PHRASES
    )


def parts_of(match: re.Match[str]) -> Parts:
    return {name: " ".join(text.lower().split()) for name, text in match.groupdict().items() if text is not None}
