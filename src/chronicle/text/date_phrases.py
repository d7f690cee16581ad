"""The grammar of date phrases such as "20 March" or "last week": their patterns, and the days that each one means."""

import re
from collections.abc import Callable
from datetime import date, timedelta
from functools import cache

DayRange = tuple[date, date]  # The first day, and the day after the last.
Groups = dict[str, str]  # The named groups that matched in a phrase, in lower case.
Resolver = Callable[[Groups, date], DayRange]  # Takes today's date. Raises ValueError or OverflowError if impossible.

DAY = timedelta(days=1)
WEEK = timedelta(days=7)
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_ORDINALS = {"first": 0, "1st": 0, "second": 1, "2nd": 1, "third": 2, "3rd": 2, "fourth": 3, "4th": 3}
_THIRDS = {"early": 0, "start": 0, "beginning": 0, "mid": 1, "middle": 1, "late": 2, "end": 2}
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 0}  # First months, northern hemisphere.
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
# A word's calendar unit, and how many of those units ago it means.
_RELATIVE_WORDS = {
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


@cache
def phrase_patterns() -> tuple[tuple[re.Pattern[str], Resolver], ...]:
    """Return each phrase's pattern and resolver. A pattern matches only whole words, never part of a dotted number."""
    before, after = r"(?<!\w)(?<!\d[.:])", r"(?:(?<![\x00-\x7f])|(?!\w|\.\d))"
    return tuple(
        (re.compile(before + pattern.replace(" ", r"\s{1,3}") + after, re.I | re.A), resolver)
        for pattern, resolver in _PHRASES
    )


def matched_groups(match: re.Match[str]) -> Groups:
    return {name: " ".join(text.lower().split()) for name, text in match.groupdict().items() if text is not None}


def parse_count(word: str) -> int:
    """Convert a match of COUNT, such as "12", "two" or "a few", to a number."""
    if word.isdigit():
        return int(word)
    if word in _NUMBERS:
        return _NUMBERS.index(word) + 1
    return 3 if "few" in word else 2 if "couple" in word else 1


def months_before(day: date, count: int) -> date:
    """Go back `count` months, to the same day of the month or to the last day of a shorter month."""
    first, end = _month_range(day.year, day.month - count, 1)
    return min(first + (day.day - 1) * DAY, end - DAY)


def _month_range(year: int, month: int, count: int) -> DayRange:
    """Return `count` whole months from the given one. A month outside 1-12 carries over into the year."""
    start = year * 12 + month - 1
    return date(start // 12, start % 12 + 1, 1), date((start + count) // 12, (start + count) % 12 + 1, 1)


def _unit_before(today: date, unit: str, count: int) -> DayRange:
    """Return the calendar day, weekend, week, month, quarter or year that is `count` units before the current one."""
    if unit in _MONTHS_IN:
        size = _MONTHS_IN[unit]
        return _month_range(today.year, today.month - (today.month - 1) % size - count * size, size)
    if unit == "day":
        return today - count * DAY, today - (count - 1) * DAY
    monday = today - today.weekday() * DAY - count * WEEK
    return monday + (5 * DAY if unit == "weekend" else timedelta()), monday + WEEK


def _year_and_month(groups: Groups, today: date) -> tuple[int, int]:
    month = int(groups["month"]) if groups["month"].isdigit() else MONTHS.index(groups["month"][:3]) + 1
    if not 1 <= month <= 12:
        raise ValueError("no such month")
    if "year" in groups:
        return int(groups["year"]), month
    return today.year - (groups.get("which") in ("last", "previous") and month >= today.month), month


def _day(groups: Groups, today: date) -> DayRange:
    first = date(*_year_and_month(groups, today), int(groups["day"]))
    return first, max(first, first.replace(day=int(groups.get("until", first.day)))) + DAY


def _month(groups: Groups, today: date) -> DayRange:
    return _month_range(*_year_and_month(groups, today), 1)


def _part_of_month(groups: Groups, today: date) -> DayRange:
    first, end = _month(groups, today)
    nth = _ORDINALS.get(groups["nth"])
    if groups["unit"] == "weekend":
        saturdays = [day for n in range((end - first).days) if (day := first + n * DAY).weekday() == 5]
        saturday = saturdays[-1 if nth is None else nth]
        return saturday, saturday + 2 * DAY
    length = {"day": DAY, "week": WEEK, "half": 15 * DAY}[groups["unit"]] * parse_count(groups.get("count", "1"))
    if nth is None or (nth, groups["unit"]) == (1, "half"):
        return end - length, end
    return first + nth * length, first + (nth + 1) * length


def _third_of_month(groups: Groups, today: date) -> DayRange:
    first, end = _month(groups, today)
    edges = (first, first + 10 * DAY, first + 20 * DAY, end)
    return edges[_THIRDS[groups["third"]]], edges[_THIRDS[groups["third"]] + 1]


def _iso_week(groups: Groups, today: date) -> DayRange:
    monday = date.fromisocalendar(int(groups["year"]), int(groups["week"]), 1)
    return monday, monday + WEEK


def _quarter(groups: Groups, today: date) -> DayRange:
    month = _SEASONS[groups["season"]] if "season" in groups else int(groups["quarter"]) * 3 - 2
    return _month_range(int(groups["year"]), month, 3)


def _year(groups: Groups, today: date) -> DayRange:
    return _month_range(int(groups["year"]), 1, 12)


def _relative_word(groups: Groups, today: date) -> DayRange:
    return _unit_before(today, *_RELATIVE_WORDS[groups["word"]])


def _units_ago(groups: Groups, today: date) -> DayRange:
    count = parse_count(groups["count"]) if "count" in groups else int(groups["which"] != "this")
    return _unit_before(today, groups["unit"], count)


def _up_to_today(groups: Groups, today: date) -> DayRange:
    count, unit = parse_count(groups.get("count", "1")), groups["unit"]
    if unit in _MONTHS_IN:
        return months_before(today, count * _MONTHS_IN[unit]), today + DAY
    return today - count * (DAY if unit == "day" else WEEK), today + DAY


def _weekday(groups: Groups, today: date) -> DayRange:
    days_back = (today.weekday() - _WEEKDAYS.index(groups["weekday"][:3])) % 7
    return _unit_before(today, "day", days_back or (7 if groups.get("which", "this") != "this" else 0))


# Where two matches overlap, the earlier pattern wins. A space in a pattern matches a short run of white space.
_PHRASES: tuple[tuple[str, Resolver], ...] = (
    (rf"{_YEAR}(?P<separator>[-/._\s])(?P<month>\d\d?)(?P=separator)(?P<day>\d\d?)(?:t\d\d:[\d:.]{{2,16}}z?)?", _day),
    (rf"(?P<day>\d\d?)(?P<separator>[-/.])(?P<month>\d\d?)(?P=separator){_YEAR}", _day),
    (rf"(?P<month>\d\d?)(?P<separator>[-/])(?P<day>\d\d?)(?P=separator){_YEAR}", _day),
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
        _part_of_month,
    ),
    (rf"(?P<third>{'|'.join(_THIRDS)})(?: of | |-){_MONTH}{_AND_YEAR}", _third_of_month),
    (rf"{_YEAR}(?:[-/]| ){_MONTH}", _month),
    (rf"(?:{_LAST} )?{_MONTH}{_AND_YEAR}", _month),
    (rf"{_YEAR}(?P<separator>[-/.])(?P<month>\d\d?)(?![-/]\d)", _month),
    (rf"(?<!\d[-/])(?P<month>\d\d?)(?P<separator>[-/.]){_YEAR}", _month),
    (rf"{_YEAR}(?:-| )?q(?P<quarter>[1-4])", _quarter),
    (rf"(?:q(?P<quarter>[1-4])|(?P<season>{'|'.join(_SEASONS)}))(?: of | |-){_YEAR}", _quarter),
    (rf"(?P<word>{'|'.join(_RELATIVE_WORDS)})", _relative_word),
    (rf"{COUNT} {_UNIT}s? (?:ago|back)", _units_ago),
    (rf"(?:last|past|previous) {COUNT} {_UNIT}s?", _up_to_today),
    (rf"past {_UNIT}", _up_to_today),
    (rf"{_LAST} {_UNIT}(?! of\b)", _units_ago),
    (rf"(?:{_LAST} )?{_WEEKDAY}", _weekday),
    (rf"{_YEAR}[年년]?", _year),
)
