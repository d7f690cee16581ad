"""Values out of JSON that anyone may have written: any letter case, any type, any spelling of a time."""

from typing import Any

from chronicle.text.dates import is_ambiguous, moment, puts_day_first

Fields = dict[str, Any]


def fields(value: object) -> Fields:
    """An object with its keys in lower case. Anything else counts as empty."""
    if not isinstance(value, dict):
        return {}
    return value if "".join(value).islower() else {key.lower(): each for key, each in value.items()}


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def first(record: Fields, *keys: str) -> Any:
    """The value of the first of these keys that has one."""
    for key in keys:
        if (value := record.get(key)) not in (None, "", []):
            return value
    return None


def string(value: object) -> str:
    if isinstance(value, str):
        return value
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else ""


def word(value: object) -> str:
    """A role, type or id, as it is compared."""
    return string(value).strip().lower()


def is_set(value: object) -> bool:
    return value is True or word(value) in ("true", "yes", "1")


def text_in(value: object) -> str:
    """The text of a string, or of a list of strings and `{text}` blocks."""
    if isinstance(value, list):
        return "\n\n".join(filter(None, map(text_in, value)))
    if isinstance(value, dict):
        return text_in(first(fields(value), "text", "parts", "content", "value"))
    text = string(value)
    return "" if text.startswith("data:") and ";base64," in text[:100] else text


class Clock:
    """Reads the times of one file, and notes those that it can't be sure of."""

    def __init__(self) -> None:
        self.day_first: bool | None = None
        self.unread: list[str] = []

    def __call__(self, value: object) -> float | None:
        if not isinstance(value, str):
            return moment(value)
        if self.day_first is None:
            self.day_first = puts_day_first(value[:80])
        time = moment(value, self.day_first)
        if time is None and any(digit in value for digit in "23456789"):  # Zeros and ones alone mean "never".
            self.unread.append(value[:80])
        return time

    def doubt(self) -> str:
        """What to tell the user of the times that were left out."""
        example = self.unread[0]
        cause = "could have the day or the month first" if is_ambiguous(example) else "can't be read"
        return f"the date {example!r} {cause}, so it was left out; write dates as 2026-03-20 and import again"
