"""The wizard's questions. They only make a plan, so leaving at any of them changes nothing."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
import questionary
from questionary import Choice
from questionary.prompts.path import GreatUXPathCompleter

from chronicle.cli.client_changes import short_path
from chronicle.cli.output import print_note
from chronicle.cli.wizard.look import PURPLE, PURPLE_LIGHT, preview, source_label
from chronicle.cli.wizard.plan import Plan, export_source, folder_problem, holds_an_archive, typed_path, unquoted
from chronicle.clients.launcher import base_is_pinned
from chronicle.clients.registry import Client, find_client, known_clients
from chronicle.errors import ChronicleError
from chronicle.settings import Settings

_STYLE = questionary.Style(
    [
        ("qmark", f"fg:{PURPLE} bold"),
        ("question", "bold"),
        ("answer", f"fg:{PURPLE_LIGHT} nobold"),
        ("pointer", f"fg:{PURPLE} bold"),
        ("highlighted", f"fg:{PURPLE_LIGHT} bold"),
        ("selected", f"fg:{PURPLE_LIGHT} noreverse"),
        ("instruction", "fg:#8a8a8a"),
        ("validation-toolbar", f"bg:{PURPLE} fg:#ffffff"),
    ]
)
_ANOTHER = "another"


def interview(settings: Settings, hooks: bool | None, skill: bool | None) -> Plan:
    """`hooks` and `skill` are asked unless the command line has answered them."""
    try:
        plan = _plan(settings, hooks, skill)
        preview(plan)
        if _confirm("Go ahead?", True):
            return plan
    except (KeyboardInterrupt, EOFError):
        pass
    print_note("Nothing was changed.")
    raise click.exceptions.Exit(1)


def _plan(settings: Settings, hooks: bool | None, skill: bool | None) -> Plan:
    plan = Plan(settings.base, export=_export(), hooks=bool(hooks), skill=bool(skill))
    if plan.export:
        label = source_label(export_source(plan.export))
        plan.private_export = _confirm(f"Keep {label} chats private, so that only you see them and no agent?", False)
    if not base_is_pinned():
        plan.base = _folder(settings.base)
    plan.clients = _clients()
    if hooks is None and any(client.hooks for client in plan.clients):
        plan.hooks = _confirm("Add hooks, which brief each new chat and archive it as it ends?", False)
    if skill is None and any(client.skills for client in plan.clients):
        plan.skill = _confirm("Add the recall skill, so that agents look things up unprompted?", True)
    return plan


def _confirm(message: str, default: bool) -> bool:
    # Without waiting for Enter, the Enter that people type after `y` would answer the next question.
    return bool(_ask(questionary.confirm, message, default=default, auto_enter=False))


def _ask(kind: Any, message: str, **options: Any) -> Any:
    return kind(message, qmark="◆", style=_STYLE, **options).unsafe_ask()


def _ask_path(message: str, problem: Callable[[str], str | None], only_folders: bool = False) -> str:
    """Paths complete on Tab alone: a menu that opened by itself would swallow the Enter after a pasted path."""

    def validate(typed: str) -> bool | str:
        try:
            return (typed.strip() and problem(typed)) or True
        except ChronicleError as error:
            return str(error)

    completer = GreatUXPathCompleter(only_directories=only_folders, expanduser=True)
    quiet = {"validate_while_typing": False, "complete_while_typing": False}
    return str(_ask(questionary.text, message, validate=validate, completer=completer, **quiet)).strip()


def _export() -> Path | None:
    def problem(typed: str) -> None:
        export_source(typed_path(typed))

    typed = _ask_path("Import a ChatGPT or Claude export? Drag it here, or Enter to skip:", problem)
    return typed_path(typed) if typed else None


def _folder(present: Path) -> Path:
    typed = _ask_path(
        f"Folder for the archive (Enter for {short_path(present)}):",
        lambda typed: folder_problem(typed_path(typed)),
        only_folders=True,
    )
    chosen = typed_path(typed) if typed else present
    if chosen.resolve() == present.resolve():
        return present
    if not holds_an_archive(present):
        return chosen
    choices = [
        Choice(f"Keep using {short_path(present)}", present),
        Choice(f"Use {short_path(chosen)}; the old archive and its settings stay where they are, unused", chosen),
    ]
    return Path(
        _ask(questionary.select, f"{short_path(present)} already holds an archive.", choices=choices, pointer="❯")
    )


def _clients() -> list[Client]:
    known = sorted(known_clients(), key=lambda client: not client.detected)
    choices = [Choice(client.label, client.name, checked=client.detected) for client in known]
    picked = _ask(
        questionary.checkbox,
        "Which apps should get Chronicle?",
        choices=[*choices, Choice("Another app or settings file…", _ANOTHER)],
        instruction="(↑↓ to move, Space to tick, Enter to go on)",
        pointer="❯",
    )
    clients = [client for client in known if client.name in picked]
    return clients + [other for other in _others() if other not in clients] if _ANOTHER in picked else clients


def _others() -> Iterator[Client]:
    def problem(typed: str) -> None:
        find_client(unquoted(typed))

    message = "The app's name, or the path of its settings file:"
    while typed := _ask_path(message, problem):
        yield find_client(unquoted(typed))
        message = "One more? Enter to go on:"
