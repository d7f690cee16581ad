"""Which folders hold saved chats, and the label of each."""

import os
from contextlib import suppress
from pathlib import Path

from chronicle.sources.kit.source import SourceItem, file_item
from chronicle.sources.saved import config
from chronicle.sources.saved.config import AgentConfig

DEFAULT = "default"
SUFFIXES = (".json", ".json.gz")
NOT_CHATS = (config.FILE_NAME, "knowledge_index.json")
OWN_FILES = (".chronicle_", ".watch_state.", ".tmp_chronicle_", "._")  # The last is macOS's, on foreign disks.


def labelled_folders(base: Path, configured: AgentConfig) -> dict[Path, str]:
    """Whether or not they exist. The base folder itself has the empty label."""
    chats = config.folder_at(base, "chats")
    labels = {chats.parent: ""}
    with suppress(OSError), os.scandir(chats) as entries:
        labels |= {Path(each.path): each.name for each in entries if each.is_dir() and not each.name.startswith(".")}
    labels |= {config.folder_at(base, path): label for label, path in configured.client_paths.items()}
    return labels | {chats: DEFAULT}


def chat_files(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return sorted(Path(each.path) for each in entries if _may_be_chat(each.name) and each.is_file())
    except (FileNotFoundError, NotADirectoryError):
        return []


def stem_of(name: str) -> str:
    return name.removesuffix(".gz").removesuffix(".json") if name.endswith(SUFFIXES) else name


def unit_of(path: Path, label: str) -> SourceItem:
    return file_item(path, hints=(label,))


def label_of_stray(path: Path) -> str:
    """For a file that is imported, perhaps from another machine's base folder: the label that it had there."""
    for base in path.parents:
        if (base / "chats").is_dir() or (base / config.FILE_NAME).is_file():
            label = labelled_folders(base, config.load(base)).get(path.parent)
            if label is not None:
                return label
    return DEFAULT


def _may_be_chat(name: str) -> bool:
    return name.endswith(SUFFIXES) and name not in NOT_CHATS and not name.startswith(OWN_FILES)
