import click

from chronicle.cli.client_changes import any_failed, named_clients, print_changes, took_effect
from chronicle.cli.output import print_note, print_problems, print_result
from chronicle.clients import install
from chronicle.clients.launcher import prepare_launcher
from chronicle.errors import UsageError
from chronicle.settings import Settings


@click.command("add")
@click.argument("apps", nargs=-1, required=True, metavar="APP...")
@click.option("--hooks", is_flag=True, help="Also brief each new conversation, and archive it as it ends.")
@click.option("--skill", is_flag=True, help="Also teach the agent when to look at history.")
@click.option("--dry-run", is_flag=True, help="Show what would be written, and change nothing.")
@click.pass_obj
def add_command(settings: Settings, apps: tuple[str, ...], hooks: bool, skill: bool, dry_run: bool) -> None:
    """Add Chronicle to an app, given by name (claude, codex, cursor...) or by the path of its settings file."""
    print_problems(settings.problems)
    dry_run |= settings.demo
    clients, all_found = named_clients(apps)
    changes = []
    for client in clients:
        if client.key and not client.detected:
            print_note(f"{client.label} doesn't seem to be installed here. It will find the entry when it is.")
        for part, asked, offered in (("hooks", hooks, client.hooks), ("skill", skill, client.skills)):
            if asked and not offered:
                print_note(f"Chronicle has no {part} for {client.label}.")
        launcher = prepare_launcher(settings.base, dry_run=dry_run)
        made = install.add(client, launcher, with_hooks=hooks, with_skill=skill, dry_run=dry_run)
        print_changes(made, dry_run)
        changes += made
    if took_effect(changes) and not dry_run:
        print_note("Restart the app, so that it reads its new settings.")
    if any_failed(changes) or not all_found:
        raise click.exceptions.Exit(1)


@click.command("remove")
@click.argument("apps", nargs=-1, metavar="[APP]...")
@click.option("--all", "everywhere", is_flag=True, help="Every app, and every file that was given by path.")
@click.option("--dry-run", is_flag=True, help="Say what would be removed, and change nothing.")
@click.pass_obj
def remove_command(settings: Settings, apps: tuple[str, ...], everywhere: bool, dry_run: bool) -> None:
    """Take Chronicle's entry, hooks and skill out of an app. The archive stays."""
    if bool(apps) == everywhere:
        raise UsageError("Either name an app, as in `chronicle remove cursor`, or give --all.")
    dry_run |= settings.demo
    clients, all_found = named_clients(apps)
    changes = install.remove_everywhere(dry_run=dry_run) if everywhere else []
    for client in clients:
        made = install.remove(client, dry_run=dry_run)
        if not made:
            print_result(f"{client.label}: Chronicle is not there ({client.file})")
        changes += made
    print_changes(changes, dry_run)
    if everywhere:
        if not changes:
            print_result("No app has Chronicle.")
        print_result(
            f"The archive stays in {settings.base}. It may hold conversations that the apps have since deleted."
        )
    if any_failed(changes) or not all_found:
        raise click.exceptions.Exit(1)
