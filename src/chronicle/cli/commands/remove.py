import click

from chronicle.cli.client_changes import any_failed, named_clients, print_changes
from chronicle.cli.output import say
from chronicle.clients import install
from chronicle.errors import UsageError
from chronicle.settings import Settings


@click.command("remove")
@click.argument("apps", nargs=-1, metavar="[APP]...")
@click.option("--all", "everywhere", is_flag=True, help="Every app, and every file that was given by path.")
@click.option("--dry-run", is_flag=True, help="Say what would be removed, and change nothing.")
@click.pass_obj
def command(settings: Settings, apps: tuple[str, ...], everywhere: bool, dry_run: bool) -> None:
    """Take Chronicle's entry, hooks and skill out of an app. The archive stays."""
    if bool(apps) == everywhere:
        raise UsageError("Either name an app, as in `chronicle remove cursor`, or give --all.")
    dry_run |= settings.demo
    clients, all_found = named_clients(apps)
    changes = install.remove_everywhere(dry_run=dry_run) if everywhere else []
    for client in clients:
        made = install.remove(client, dry_run=dry_run)
        if not made:
            say(f"{client.label}: Chronicle is not there ({client.file})")
        changes += made
    print_changes(changes, dry_run)
    if everywhere:
        if not changes:
            say("No app has Chronicle.")
        say(f"The archive stays in {settings.base}. It may hold conversations that the apps have since deleted.")
    if any_failed(changes) or not all_found:
        raise click.exceptions.Exit(1)
