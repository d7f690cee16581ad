"""`chronicle add` and `chronicle remove`."""

import click

from chronicle.cli.client_changes import any_failed, find_clients, print_changes, took_effect
from chronicle.cli.output import print_note, print_problems, print_result
from chronicle.clients import install
from chronicle.clients.launcher import prepare_launcher
from chronicle.errors import UsageError
from chronicle.settings import Settings


@click.command("add")
@click.argument("apps", nargs=-1, required=True, metavar="APP...")
@click.option("--hooks", is_flag=True, help="Also add hooks that brief the agent, recall fixes and archive chats.")
@click.option("--skill", is_flag=True, help="Also add the skill that tells the agent when to search history.")
@click.option(
    "--prompt-recall/--no-prompt-recall",
    default=None,
    help="Add or remove the hook that recalls related history at each prompt. It is off until you add it.",
)
@click.option("--dry-run", is_flag=True, help="Show what would be written, and change nothing.")
@click.pass_obj
def add_command(
    settings: Settings, apps: tuple[str, ...], hooks: bool, skill: bool, prompt_recall: bool | None, dry_run: bool
) -> None:
    """Add Chronicle to an app.

    APP is a name, such as claude, codex or cursor, or the path of an app's settings file.
    """
    print_problems(settings.problems)
    dry_run |= settings.demo
    clients, all_found = find_clients(apps)
    changes = []
    for client in clients:
        if client.key and not client.detected:
            print_note(f"{client.label} doesn't seem to be installed here. It will use the entry once it is.")
        for part, requested, supported in (
            ("hooks", hooks, client.hooks),
            ("skill", skill, client.skills),
            ("recall at a prompt", prompt_recall, client.recalls_at_prompts),
        ):
            if requested and not supported:
                print_note(f"Chronicle has no {part} for {client.label}.")
        launcher = prepare_launcher(settings.base, dry_run=dry_run)
        client_changes = install.add(
            client, launcher, with_hooks=hooks or None, with_skill=skill, prompt_recall=prompt_recall, dry_run=dry_run
        )
        print_changes(client_changes, dry_run)
        changes += client_changes
    if took_effect(changes) and not dry_run:
        print_note("Restart the app, so that it reads its new settings.")
    if any_failed(changes) or not all_found:
        raise click.exceptions.Exit(1)


@click.command("remove")
@click.argument("apps", nargs=-1, metavar="[APP]...")
@click.option(
    "--all", "everywhere", is_flag=True, help="Remove it from every app, and from every file that was added by path."
)
@click.option("--dry-run", is_flag=True, help="Show what would be removed, and change nothing.")
@click.pass_obj
def remove_command(settings: Settings, apps: tuple[str, ...], everywhere: bool, dry_run: bool) -> None:
    """Remove Chronicle from an app.

    This removes its server entry, hooks and skill. The archive is kept.
    """
    if bool(apps) == everywhere:
        raise UsageError("Either name an app, as in `chronicle remove cursor`, or give --all.")
    dry_run |= settings.demo
    clients, all_found = find_clients(apps)
    changes = install.remove_everywhere(dry_run=dry_run) if everywhere else []
    for client in clients:
        client_changes = install.remove(client, dry_run=dry_run)
        if not client_changes:
            print_result(f"{client.label}: Chronicle is not in its settings ({client.file})")
        changes += client_changes
    print_changes(changes, dry_run)
    if everywhere:
        if not changes:
            print_result("No app has Chronicle.")
        print_result(
            f"The archive stays in {settings.base}. It may contain conversations that the apps have since deleted."
        )
    if any_failed(changes) or not all_found:
        raise click.exceptions.Exit(1)
