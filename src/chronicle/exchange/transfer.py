"""What a push or pull did."""

from collections.abc import Sequence

from msgspec import Struct

from chronicle.exchange import frames
from chronicle.exchange.messages import Offers, Stored, Wanted
from chronicle.model import Problem
from chronicle.sync.report import Progress


class Transfer(Struct):
    offered: Offers
    wanted: Wanted
    progress: Progress | None = None
    sent: int = 0
    added: int = 0
    updated: int = 0
    size: int = 0  # Of the batches, compressed.
    too_large: Sequence[str] = ()

    def count(self, frame: bytes, stored: Stored) -> None:
        self.sent += stored.received
        self.added += stored.added
        self.updated += stored.updated
        self.size += len(frame)
        if self.progress:
            self.progress(self.sent, len(self.wanted.ids))

    @property
    def problems(self) -> list[Problem]:
        unknown = "Not sent, since the receiver doesn't know this source. Upgrade its Chronicle."
        return [
            *(Problem(source, unknown) for source in self.wanted.unknown_sources),
            *(Problem(each, f"Not sent, since it is {frames.TOO_LARGE}.") for each in self.too_large),
        ]

    def as_json(self) -> dict[str, object]:
        return {
            "host": self.wanted.host,
            "offered": len(self.offered.offers),
            "sent": self.sent,
            "added": self.added,
            "updated": self.updated,
            "bytes": self.size,
            "problems": [{"path": each.path, "reason": each.reason} for each in self.problems],
        }
