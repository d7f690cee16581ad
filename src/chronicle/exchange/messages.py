"""What two machines say to each other, over HTTP and over ssh alike."""

from typing import Annotated

from msgspec import Meta, Struct

from chronicle.model import Conversation

Name = Annotated[str, Meta(min_length=1, max_length=255)]
Id = Annotated[str, Meta(pattern=r"\A[0-9a-f]{12,64}\Z")]


class Sender(Struct, frozen=True):
    id: Id
    name: Name
    others: dict[Name, Id] = {}  # The machines whose history it may pass on, by the names that it has for them.


class Offer(Struct, frozen=True):
    """Enough of a conversation to tell whether it is wanted."""

    id: Id
    digest: Id
    source: str
    host: str
    folder: str
    remote: str
    ended: float | None
    message_count: int
    annotated: bool


class Copy(Struct, frozen=True):
    digest: Id  # In the sender's archive.
    conversation: Conversation


class Offers(Struct, frozen=True, tag="offers"):
    sender: Sender
    offers: list[Offer]


class Wanted(Struct, frozen=True, tag="wanted"):
    ids: list[Id]
    host: str  # The sender's name at the receiver.
    unknown_sources: list[str] = []  # Only a newer Chronicle has them.


class Batch(Struct, frozen=True, tag="batch"):
    """Stored whole or not at all."""

    sender: Sender
    copies: list[Copy]


class Stored(Struct, frozen=True, tag="stored"):
    received: int
    added: int
    updated: int


class End(Struct, frozen=True, tag="end"):
    """Closes a stream of batches, so that a broken one can't pass for whole."""

    too_large: list[Id] = []


Message = Offers | Wanted | Batch | Stored | End
