"""Telling a person what was done to other programs' settings."""

from collections.abc import Iterable
from pathlib import Path

from chronicle.cli.output import print_note, print_result
from chronicle.clients.install import ClientChange
from chronicle.clients.registry import Client, find_client
from chronicle.errors import ChronicleError
from chronicle.text.encoding import strip_control_chars

_EFFECTS = ("added", "updated", "removed")


def short(path: Path) -> str:
    home = Path.home()
    return strip_control_chars(str("~" / path.relative_to(home) if path.is_relative_to(home) else path))


def took_effect(changes: Iterable[ClientChange]) -> bool:
    return any(change.outcome in _EFFECTS for change in changes)


def print_changes(changes: Iterable[ClientChange], dry_run: bool) -> None:
    for change in changes:
        if change.outcome == "failed":
            print_failure(change)
            continue
        foreseen = dry_run and change.outcome in _EFFECTS
        outcome = f"would be {change.outcome}" if foreseen else change.outcome
        print_result(f"{change.client}: {change.part} {outcome} ({change.file})")
        if change.note:
            print_result(f"  {change.note}")
        if foreseen and change.settings:
            print_result(change.settings)


def print_failure(change: ClientChange) -> None:
    mend = f" To add the {change.part} yourself, merge this into that file:" if change.settings else ""
    print_note(f"{change.client}: {change.note}{mend}")
    if change.settings:
        print_result(change.settings)


def named_clients(names: Iterable[str]) -> tuple[list[Client], bool]:
    """Those that were found, and whether all were. A mistyped name stops no other."""
    clients, all_found = [], True
    for name in names:
        try:
            clients.append(find_client(name))
        except ChronicleError as error:
            print_note(f"Error: {error}")
            all_found = False
    return clients, all_found


def any_failed(changes: Iterable[ClientChange]) -> bool:
    return any(change.outcome == "failed" for change in changes)
