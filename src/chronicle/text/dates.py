"""Moments in time, as apps record them and as Chronicle prints them."""

import re
from datetime import UTC, datetime

_LATEST = 1e11  # Larger numbers are milliseconds or finer.
_NUMBER = re.compile(r"\d{9,19}(\.\d+)?")


def moment(value: object) -> float | None:
    """Unix seconds from ISO 8601, an epoch number in any unit or a written date. A time with no zone is local."""
    if isinstance(value, str):
        try:
            return _from_epoch(float(value)) if _NUMBER.fullmatch(value) else datetime.fromisoformat(value).timestamp()
        except (ValueError, OverflowError, OSError):
            return _from_words(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _from_epoch(value)
    return None


def _from_epoch(number: float) -> float | None:
    if not 0 < number < _LATEST * 1e9:
        return None
    while number >= _LATEST:
        number /= 1000
    return float(number)


def _from_words(text: str) -> float | None:
    if len(text) > 80 or not re.search(r"\d{4}", text):
        return None
    from dateutil import parser

    try:
        return parser.parse(text).timestamp()
    except (ValueError, OverflowError, OSError):
        return None


def iso(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def local_day(seconds: float | None) -> str:
    return "undated" if seconds is None else datetime.fromtimestamp(seconds).strftime("%Y-%m-%d")


def local_minute(seconds: float | None) -> str:
    return "undated" if seconds is None else datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M")
