"""Reading the dates in an imported file, whose day and month order may be ambiguous."""

from chronicle.text.dates import is_ambiguous, parse_timestamp, puts_day_first

_MAX_DATE_CHARS = 80


class DateReader:
    """Parses the dates of one file. The first unambiguous date decides whether the day comes first in the others."""

    def __init__(self) -> None:
        self.day_first: bool | None = None
        self.unreadable: list[str] = []

    def parse(self, value: object) -> float | None:
        if not isinstance(value, str):
            return parse_timestamp(value)
        if self.day_first is None:
            self.day_first = puts_day_first(value[:_MAX_DATE_CHARS])
        time = parse_timestamp(value, self.day_first)
        # A date of only zeros and ones, such as 0001-01-01, is a placeholder for "never".
        if time is None and any(digit in value for digit in "23456789"):
            self.unreadable.append(value[:_MAX_DATE_CHARS])
        return time

    def describe_unreadable(self) -> str:
        example = self.unreadable[0]
        cause = "could have the day or the month first" if is_ambiguous(example) else "can't be read"
        return f"the date {example!r} {cause}, so it was left out; write dates as 2026-03-20 and import again"
