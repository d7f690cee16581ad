"""The result of a push or pull, as text and JSON."""

from typing import Any

from chronicle.remote.send import Transfer
from chronicle.render.json import problems_json
from chronicle.render.text import pluralize


def transfer_text(transfer: Transfer, verb: str) -> str:
    offered = f"{pluralize(len(transfer.offered.offers), 'conversation')} from {transfer.wanted.host}"
    if not transfer.sent:
        return f"Nothing new among {offered}."
    size = f"{transfer.size / 1e6:,.1f} MB" if transfer.size >= 1e6 else f"{transfer.size / 1e3:.1f} KB"
    return f"{verb} {transfer.sent:,} of {offered} ({size}): {transfer.added:,} added, {transfer.updated:,} updated."


def transfer_json(transfer: Transfer) -> dict[str, Any]:
    return {
        "host": transfer.wanted.host,
        "offered": len(transfer.offered.offers),
        "sent": transfer.sent,
        "added": transfer.added,
        "updated": transfer.updated,
        "bytes": transfer.size,
        "problems": problems_json(transfer.problems),
    }
