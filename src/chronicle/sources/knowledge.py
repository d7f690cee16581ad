"""Model-written notes: Markdown files under the base folder, read like conversations so that search finds them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from chronicle.errors import UnreadableError
from chronicle.model import Conversation, Message
from chronicle.sources.kit.jsonl import decode_transcript
from chronicle.sources.kit.source import ParseResults, Source, SourceItem, file_item

FOLDER = "knowledge"

_MARK = "<!-- chronicle "


class Provenance(Struct, frozen=True):
    """A comment at the foot of each file."""

    id: str  # The id of the conversation that it was drawn from, a dash, and the batch's own.
    folder: str
    remote: str
    model: str
    time: float | None
    covers: list[str]  # A fingerprint of each message in the batch.


def compose(body: str, provenance: Provenance) -> bytes:
    comment = msgspec.json.encode(provenance).decode().replace(">", "\\u003e").replace("<", "\\u003c")
    return f"{body}\n\n{_MARK}{comment} -->\n".encode()


def parse(path: Path) -> tuple[str, Provenance]:
    body, _, rest = decode_transcript(path.read_bytes()).replace("\r\n", "\n").rpartition(_MARK)
    comment, _, after = rest.partition("-->")
    try:
        return (body + after).strip(), msgspec.json.decode(comment, type=Provenance)
    except msgspec.DecodeError as error:
        raise UnreadableError("its closing `<!-- chronicle` comment is gone or damaged; delete the file") from error


def _find(bases: Sequence[Path]) -> Iterator[SourceItem]:
    return (file_item(path) for base in bases for path in (base / FOLDER).glob("*/*.md"))


def _read(unit: SourceItem) -> ParseResults:
    body, origin = parse(Path(unit.path))
    heading, _, text = body.partition("\n")
    yield Conversation(
        source="knowledge",
        external_id=origin.id,
        messages=[Message("assistant", text.strip() or heading, origin.time, "notes")],
        title=heading.lstrip("# "),
        folder=origin.folder,
        remote=origin.remote,
        model=origin.model,
        scripted=True,
    )


SOURCE = Source(
    name="knowledge",
    label="Model-written notes",
    version=1,
    folders=list,
    find=_find,
    read=_read,
    claim=lambda path: None,
    in_base=True,
)
