"""Telling a person what was done to other programs' settings."""

from collections.abc import Iterable
from pathlib import Path

from chronicle.cli.output import note, say
from chronicle.clients.install import Change
from chronicle.clients.registry import Client, find_client
from chronicle.errors import ChronicleError
from chronicle.text.encoding import printable

_EFFECTS = ("added", "updated", "removed")


def short(path: Path) -> str:
    home = Path.home()
    return printable(str("~" / path.relative_to(home) if path.is_relative_to(home) else path))


def took_effect(changes: Iterable[Change]) -> bool:
    return any(change.outcome in _EFFECTS for change in changes)


def print_changes(changes: Iterable[Change], dry_run: bool) -> None:
    for change in changes:
        if change.outcome == "failed":
            print_failure(change)
            continue
        foreseen = dry_run and change.outcome in _EFFECTS
        outcome = f"would be {change.outcome}" if foreseen else change.outcome
        say(f"{change.client}: {change.part} {outcome} ({change.file})")
        if change.note:
            say(f"  {change.note}")
        if foreseen and change.settings:
            say(change.settings)


def print_failure(change: Change) -> None:
    mend = f" To add the {change.part} yourself, merge this into that file:" if change.settings else ""
    note(f"{change.client}: {change.note}{mend}")
    if change.settings:
        say(change.settings)


def named_clients(names: Iterable[str]) -> tuple[list[Client], bool]:
    """Those that were found, and whether all were. A mistyped name stops no other."""
    clients, all_found = [], True
    for name in names:
        try:
            clients.append(find_client(name))
        except ChronicleError as error:
            note(f"Error: {error}")
            all_found = False
    return clients, all_found


def any_failed(changes: Iterable[Change]) -> bool:
    return any(change.outcome == "failed" for change in changes)
