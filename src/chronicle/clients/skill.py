"""The recall skill: a copy of SKILL.md in a client's skills folder, which teaches its agent when to search history."""

from hashlib import sha256
from pathlib import Path

from chronicle.clients import record

_SKILL = Path(__file__).with_name("SKILL.md")


def file_in(skills_folder: Path) -> Path:
    return skills_folder / "chronicle-recall/SKILL.md"


def is_current(file: Path) -> bool:
    return file.is_file() and file.read_bytes() == _SKILL.read_bytes()


def was_edited(file: Path) -> bool:
    """Whether the file differs both from this release's skill and from the one that Chronicle last wrote there."""
    written = record.load().files.get(str(file), record.EditedFile())
    return file.exists() and not is_current(file) and sha256(file.read_bytes()).hexdigest() != written.content_hash


def install(file: Path) -> None:
    content = _SKILL.read_bytes()
    record.write_file(file, content, record.EditedFile(created=True, content_hash=sha256(content).hexdigest()))
