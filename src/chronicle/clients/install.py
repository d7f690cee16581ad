"""Add Chronicle to a client, or take it out. Each part succeeds or fails alone, and says which."""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from chronicle.clients import config_file, entry
from chronicle.clients.config_file import ConfigFile, may_mention_chronicle, snippet
from chronicle.clients.launcher import BASE_VARIABLE, Launcher
from chronicle.clients.registry import Client, all_clients
from chronicle.errors import ChronicleError

_PAGE = Path(__file__).with_name("SKILL.md")


def file_in(skills: Path) -> Path:
    return skills / "chronicle-recall/SKILL.md"


def is_current(file: Path) -> bool:
    return file.is_file() and file.read_bytes() == _PAGE.read_bytes()


def was_edited(file: Path) -> bool:
    """Whether it is neither this release's page nor the one that Chronicle last wrote there."""
    record = config_file.read().files.get(str(file), config_file.Edited())
    return file.exists() and not is_current(file) and sha256(file.read_bytes()).hexdigest() != record.digest


def install(file: Path) -> None:
    page = _PAGE.read_bytes()
    config_file.write_file(file, page, config_file.Edited(created=True, digest=sha256(page).hexdigest()))


Part = Literal["server", "hooks", "skill"]
Outcome = Literal["added", "updated", "unchanged", "removed", "kept", "failed"]


class ClientChange(Struct):
    client: str  # Its label.
    part: Part
    file: Path
    outcome: Outcome
    note: str = ""  # Why it failed, or what the person should know.
    settings: str = ""  # What goes in the file, to show in a dry run or to paste after a failure.


def add(
    client: Client, launcher: Launcher, *, with_hooks: bool = False, with_skill: bool = False, dry_run: bool = False
) -> list[ClientChange]:
    """Hooks and a skill that are there already are brought up to date, asked for or not."""
    changes = [_add_entry(client, launcher, dry_run)]
    if (spec := client.hooks) and (with_hooks or _has_hooks(spec.file)):

        def put_hooks(config: ConfigFile) -> Outcome:
            had = entry.commands(config)
            entry.install_hooks(config, spec, launcher)
            return "updated" if had else "added"

        change = _edit(client, "hooks", spec.file, put_hooks, dry_run, entry.to_paste_hooks(spec, launcher))
        if change.outcome in ("added", "updated"):
            change.note = spec.advice
        changes.append(change)
    if client.skills and (with_skill or file_in(client.skills).exists()):
        changes.append(_change_skill(client.label, file_in(client.skills), wanted=True, dry_run=dry_run))
    return changes


def remove(client: Client, *, dry_run: bool = False) -> list[ClientChange]:
    """Take out the entry, hooks and skill. Only what was there, or couldn't be looked at, is reported."""
    # A file that was given by path may be another profile's file of hooks.
    hook_files = [client.hooks.file] if client.hooks else [] if client.key else client.files
    changes = [_take_out(client, "server", file, entry.uninstall, dry_run) for file in client.files]
    failed = {change.file for change in changes if change.outcome == "failed"}
    changes += [
        _take_out(client, "hooks", file, entry.uninstall_hooks, dry_run) for file in hook_files if file not in failed
    ]
    if client.skills:
        changes.append(_change_skill(client.label, file_in(client.skills), wanted=False, dry_run=dry_run))
    return [
        change for change in changes if _matters(change) or (change.outcome == "failed" and change.file == client.file)
    ]


def remove_everywhere(*, dry_run: bool = False) -> list[ClientChange]:
    changes = [change for client in all_clients() for change in remove(client, dry_run=dry_run)]
    seen = {change.file for change in changes}
    skills = [
        Path(file) for file, record in config_file.read().files.items() if record.digest and Path(file) not in seen
    ]
    changes += [_change_skill(file.name, file, wanted=False, dry_run=dry_run) for file in skills]
    return list(filter(_matters, changes))


def _matters(change: ClientChange) -> bool:
    """A damaged file that doesn't mention Chronicle is no failure to remove it."""
    return may_mention_chronicle(change.file) if change.outcome == "failed" else change.outcome != "unchanged"


def _add_entry(client: Client, launcher: Launcher, dry_run: bool) -> ClientChange:
    notes = []

    def put_entry(config: ConfigFile) -> Outcome:
        had = entry.entries(config)
        entry.install(config, client, launcher)
        now = entry.entries(config)[0]
        if any(each.keys[-1] == entry.OLD_NAME for each in had):
            notes.append(f"It replaces the entry {entry.OLD_NAME}.")
        if BASE_VARIABLE in now.env and BASE_VARIABLE not in launcher.env:
            notes.append(f"The entry keeps its own archive: it sets {BASE_VARIABLE} to {now.env[BASE_VARIABLE]}.")
        if now.disabled:
            notes.append(f"The entry is switched off; turn it on in {client.label}.")
        return "updated" if had else "added"

    change = _edit(client, "server", client.file, put_entry, dry_run, entry.to_paste(client, launcher))
    if change.outcome != "failed":
        change.note = " ".join(notes)
    return change


def _take_out(
    client: Client, part: Part, file: Path, uninstall: Callable[[ConfigFile], None], dry_run: bool
) -> ClientChange:
    def edit(config: ConfigFile) -> Outcome:
        uninstall(config)
        return "removed"

    return _edit(client, part, file, edit, dry_run)


def _edit(
    client: Client,
    part: Part,
    file: Path,
    edit: Callable[[ConfigFile], Outcome],
    dry_run: bool,
    settings: dict[str, Any] | None = None,
) -> ClientChange:
    shown = snippet(file, settings) if settings else ""
    try:
        config = ConfigFile(file)
        outcome = edit(config)
        if not dry_run:
            config.save(holds_ours=bool(entry.entries(config) or entry.commands(config)))
    except (ChronicleError, OSError) as error:
        return ClientChange(client.label, part, file, "failed", str(error), shown)
    return ClientChange(client.label, part, file, outcome if config.changed else "unchanged", settings=shown)


def _has_hooks(file: Path) -> bool:
    try:
        return bool(entry.commands(ConfigFile(file)))
    except ChronicleError:
        return False


def _change_skill(label: str, file: Path, *, wanted: bool, dry_run: bool) -> ClientChange:
    try:
        if was_edited(file):
            return ClientChange(label, "skill", file, "kept", "It has been edited, so it was left alone.")
        outcome: Outcome = "removed" if file.exists() else "unchanged"
        if wanted:
            outcome = "unchanged" if is_current(file) else "updated" if file.exists() else "added"
        if not dry_run and not wanted:
            config_file.delete_file(file)
        elif not dry_run and outcome != "unchanged":
            install(file)
    except (ChronicleError, OSError) as error:
        return ClientChange(label, "skill", file, "failed", str(error))
    return ClientChange(label, "skill", file, outcome)
