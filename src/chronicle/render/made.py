"""The commits and pull requests that a conversation made."""

from typing import TYPE_CHECKING

from chronicle.render.text import one_line, pluralize
from chronicle.text.splitter import shorten

if TYPE_CHECKING:
    from chronicle.activity.git import GitWork

_MAX_LISTED = 20  # The latest of each kind.


def made_lines(made: "GitWork") -> list[str]:
    commits, earlier = made.commits[-_MAX_LISTED:], len(made.commits[:-_MAX_LISTED])
    lines = [f"{pluralize(earlier, 'earlier commit')}: see --json"] if earlier else []
    lines += [f"Commit [{each.message.number}]: {f'{each.hash} {each.subject}'.strip()}" for each in commits]
    lines += [f"Pull request [{each.message.number}]: {each.url} {each.title}" for each in made.pull_requests]
    return [one_line(line, 200) for line in lines]


def made_json(made: "GitWork", brief: bool = False) -> dict[str, object]:
    latest = slice(-_MAX_LISTED if brief else 0, None)
    return {
        "commits": [
            {"hash": each.hash or None, "subject": shorten(each.subject, 100), "branch": each.branch[:100] or None}
            | {"message": each.message.number}
            for each in made.commits[latest]
        ],
        "pull_requests": [
            {"number": each.number, "url": each.url, "title": shorten(each.title, 100), "message": each.message.number}
            for each in made.pull_requests[latest]
        ],
    }
