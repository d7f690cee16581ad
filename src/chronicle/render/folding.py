"""Shortening a message without hiding that it was shortened."""

import re

_KEPT_CODE_LINES = 6
_FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*([^`\s]*)[^`]*")


def fold_code(text: str) -> str:
    """Replace each long fenced block by its language and length. One that never closes stays."""
    if "```" not in text and "~~~" not in text:
        return text
    lines: list[str] = []
    opening, language, start = "", "", 0
    for line in text.split("\n"):
        lines.append(line)
        fence = _FENCE.fullmatch(line) if len(line) < 200 else None
        if fence and not opening:
            opening, language, start = fence[1], fence[2], len(lines) - 1
        elif fence and fence[1].startswith(opening) and not fence[2]:
            if (length := len(lines) - start - 2) > _KEPT_CODE_LINES:
                lines[start:] = [f"[{language + ' ' if language else ''}code, {length} lines]"]
            opening = ""
    return "\n".join(lines)


def cut(text: str, length: int, start: int = 0) -> str:
    """`length` characters from `start`, with a count of what is left out. A length of 0 is no limit."""
    if not length or len(text) <= length:
        return text
    start = min(start, len(text) - length)
    before = f"[{start:,} characters before] …" if start else ""
    rest = len(text) - start - length
    return before + text[start : start + length] + (f"… [{rest:,} more characters]" if rest else "")
