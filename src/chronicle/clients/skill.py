"""The recall skill: a page that tells an agent which call fits which need."""

from hashlib import sha256
from pathlib import Path

from chronicle.clients import ledger

_PAGE = Path(__file__).with_name("SKILL.md")


def file_in(skills: Path) -> Path:
    return skills / "chronicle-recall/SKILL.md"


def is_current(file: Path) -> bool:
    return file.is_file() and file.read_bytes() == _PAGE.read_bytes()


def was_edited(file: Path) -> bool:
    """Whether it is neither this release's page nor the one that Chronicle last wrote there."""
    record = ledger.read().files.get(str(file), ledger.Edited())
    return file.exists() and not is_current(file) and sha256(file.read_bytes()).hexdigest() != record.digest


def install(file: Path) -> None:
    page = _PAGE.read_bytes()
    ledger.write_file(file, page, ledger.Edited(created=True, digest=sha256(page).hexdigest()))
