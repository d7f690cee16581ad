"""What a prune deletes, as text and JSON."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from chronicle.api.prune import PruneTarget
from chronicle.render.text import pluralize
from chronicle.text.dates import iso, local_day
from chronicle.text.splitter import shorten

_MAX_LISTED_TARGETS = 10


def prune_plan_text(targets: Sequence[PruneTarget], only_messages: bool) -> str:
    if not targets:
        return "No conversation matches."
    conversations = pluralize(len(targets), "conversation")
    messages = pluralize(sum(target.message_count for target in targets), "message")
    lines = [
        f"To delete: {messages} in {conversations}."
        if only_messages
        else f"To delete: {conversations} with {messages}.",
        f"Sources: {_tally(target.source for target in targets)}",
        f"Projects: {_tally(target.project or '(none)' for target in targets)}",
    ]
    for target in targets[:_MAX_LISTED_TARGETS]:
        lines.append(f"  {target.id}  {local_day(target.ended)}  {shorten(target.title, 70)}")
    if len(targets) > _MAX_LISTED_TARGETS:
        lines.append(f"  and {len(targets) - _MAX_LISTED_TARGETS:,} more, which --dry-run --json lists")
    return "\n".join(lines)


def prune_json(targets: Sequence[PruneTarget], dry_run: bool) -> dict[str, Any]:
    return {
        "conversations": [
            {
                "id": target.id,
                "source": target.source,
                "project": target.project,
                "title": target.title,
                "ended": iso(target.ended),
                "messages": target.message_count,
            }
            for target in targets
        ],
        "messages": sum(target.message_count for target in targets),
        "dry_run": dry_run,
    }


def _tally(names: Iterable[str]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in Counter(names).most_common())
