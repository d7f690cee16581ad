"""Who is reading the archive, and which history is hidden from them."""

import os
from typing import Literal

from msgspec import Struct

from chronicle.archive.projects import absolute_folder, describe_folder, expand_folder
from chronicle.errors import ChronicleError
from chronicle.model import Folder
from chronicle.paths import canonical, comparable, is_windows, spellings
from chronicle.settings import Settings, update_options
from chronicle.sources.registry import source_name


class Viewer(Struct, frozen=True):
    kind: Literal["person", "agent", "elsewhere"]  # `elsewhere`: the text is about to leave this machine.
    folder: str = ""  # Their working folder.
    session: str = ""  # The external id of the caller's own conversation.
    raw: bool = False  # Turns masking off. Only the command line's --raw sets it.
    session_given_at: float | None = None  # Set if `session` came with the server's start, and so may be out of date.


class Hidden(Struct, frozen=True):
    """The private folders and sources that apply to one viewer."""

    folders: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()

    def covers(self, folder: Folder) -> bool:
        return any(map(folder.is_under, self.folders))


def hidden_from(viewer: Viewer, settings: Settings) -> Hidden:
    if viewer.kind == "person":
        return Hidden()
    if "private" in settings.unreadable_options:
        raise ChronicleError(
            f"{settings.options_file} says what is private, but can't be read, so all history is withheld. "
            "Run `chronicle doctor` and fix that file."
        )
    here = describe_folder(viewer.folder) if viewer.kind == "agent" and settings.options.private_folders else Folder("")
    folders: list[str] = []
    for private in map(expand_folder, settings.options.private_folders):
        # On WSL, the links in `C:/shop` are followed through `/mnt/c/shop`.
        local = filter(os.path.isabs, spellings(private)) if is_windows(private) else [private]
        paths = {private, *(canonical(os.path.realpath(each)) for each in local)}
        if not any(map(here.is_under, paths)):
            folders.extend(paths)
    return Hidden(tuple(folders), tuple(map(source_name, settings.options.private_sources)))


def set_source_private(settings: Settings, source: str, private: bool = True) -> Settings:
    name = source_name(source)
    others = [each for each in settings.options.private_sources if source_name(each) != name]
    return update_options(settings, private_sources=[*others, name] if private else others)


def is_same_folder(one: str, other: str) -> bool:
    """Whether two folders, as they are typed in the settings, differ only in spelling."""
    return comparable(expand_folder(one)) == comparable(expand_folder(other))


def set_folder_private(settings: Settings, folder: str, private: bool = True) -> Settings:
    path = absolute_folder(folder)
    others = [each for each in settings.options.private_folders if not is_same_folder(each, path)]
    return update_options(settings, private_folders=[*others, path] if private else others)
