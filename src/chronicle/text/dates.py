"""Moments in time, as apps record them and as Chronicle prints them."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo

_LATEST = 1e11  # Larger numbers are milliseconds or finer.
_NUMBER = re.compile(r"\d{9,19}([.,]\d+)?|\d[.,]\d+[eE]\+?\d\d?")
_GROUPED_NUMBER = re.compile(r"(\d{1,3}([,.'’\s_])\d{3}(?:\2\d{3}){2,})([.,]\d+)?")
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([/.-])(\d\d?)\2(?:\d{4}|\d\d)(?!\d)")
_NAMED_MONTH = re.compile(r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b", re.IGNORECASE)
_YEAR_FIRST = re.compile(r"(\d{4})\s?[-/.年년]\s?(\d\d?)\s?[-/.月월]\s?(\d\d?)[日일_]?")
_ZONE_HOURS = {
    "EST": -5,
    "EDT": -4,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "BST": 1,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "JST": 9,
    "KST": 9,
    "AEST": 10,
    "AEDT": 11,
}


def parse_timestamp(value: object, day_first: bool | None = None) -> float | None:
    """Unix seconds from ISO 8601, an epoch number in any unit or a written date. A time with no zone is local.

    A date such as 01/02/2024 gives None unless `day_first` says how to read it.
    """
    if isinstance(value, str):
        try:
            return _from_epoch(_number(value)) if _NUMBER.fullmatch(value) else _from_iso(value)
        except (ValueError, OverflowError, OSError):
            return _from_words(value.strip(), day_first)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _from_epoch(value)
    return None


def puts_day_first(text: str) -> bool | None:
    """What a date such as 26/03/2026 shows of its writer's habit, or None if it shows nothing."""
    found = _YEAR_LAST.search(text)
    if not found:
        return None
    return True if int(found[1]) > 12 else False if int(found[3]) > 12 else True if found[2] == "." else None


def is_ambiguous(text: str) -> bool:
    """Whether day and month could be either way round."""
    found = _YEAR_LAST.search(text)
    return found is not None and int(found[1]) != int(found[3]) and puts_day_first(text) is None


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _from_iso(text: str) -> float | None:
    return _printable(datetime.fromisoformat(text).timestamp())


def _printable(seconds: float) -> float | None:
    """Apps write year 1 or 9999 for "never", and not every system can print those."""
    return seconds if 0 < seconds < _LATEST else None


def _from_epoch(number: float) -> float | None:
    if not 0 < number < _LATEST * 1e9:
        return None
    while number >= _LATEST:
        number /= 1000
    return float(number)


def _from_words(text: str, day_first: bool | None) -> float | None:
    if len(text) > 80:
        return None
    if _NUMBER.fullmatch(text):
        return _from_epoch(_number(text))
    if grouped := _GROUPED_NUMBER.fullmatch(text):
        return _from_epoch(_number(grouped[1].replace(grouped[2], "") + (grouped[3] or "")))
    if not is_ambiguous(text):
        day_first = bool(puts_day_first(text))
    named = _NAMED_MONTH.search(text) and re.search(r"\d{4}|\d-[A-Za-z]{3}-\d\d", text)
    if day_first is None or not (named or _YEAR_LAST.search(text) or _YEAR_FIRST.search(text)):
        return None
    from dateutil import parser

    text = _YEAR_FIRST.sub(r"\1-\2-\3 ", " ".join(text.split()))
    # The parser would take GMT+1 the POSIX way, as an hour behind.
    text = re.sub(r"(?:GMT|UTC) ?(?=[+-]\d)|\([A-Za-z ]+\)$", "", text)
    try:
        parsed = parser.parse(text, default=datetime(1970, 1, 1), dayfirst=day_first, tzinfos=_zone)
        return _printable(parsed.timestamp())
    except (ValueError, ArithmeticError, OSError):
        return None


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    """A name that isn't known, or that several zones share, is taken for local time."""
    if offset is None and name in _ZONE_HOURS:
        offset = _ZONE_HOURS[name] * 3600
    return None if offset is None else timezone(timedelta(seconds=offset))


def iso(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def local_day(seconds: float | None) -> str:
    return "undated" if seconds is None else datetime.fromtimestamp(seconds).strftime("%Y-%m-%d")


def local_minute(seconds: float | None) -> str:
    return "undated" if seconds is None else datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M")
