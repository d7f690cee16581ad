import click

from chronicle.archive.naming import resolve
from chronicle.cli.output import note, say, say_json
from chronicle.cli.session import json_option, no_sync_option, reading
from chronicle.handoff.digest import digest
from chronicle.render.digest import digest_json, digest_text
from chronicle.render.records import chat_json
from chronicle.render.resume import can_resume, resume_command
from chronicle.settings import Settings


@click.command("resume")
@click.argument("chat_id", metavar="ID", default="latest")
@json_option
@no_sync_option
@click.pass_obj
def command(settings: Settings, chat_id: str, as_json: bool, no_sync: bool) -> None:
    """Print the command that reopens a conversation in its own app.

    If the app can't, print a digest to paste into any agent.
    """
    with reading(settings, no_sync) as archive:
        chat = resolve(archive, chat_id)
        line = resume_command(chat) if can_resume(chat) else None
        found = None if line else digest(archive, chat)
    if as_json:
        say_json(chat_json(chat) | {"command": line, "digest": found and digest_json(found)})
    elif line:
        say(line)
    elif found:
        note(f"{chat.source} can't reopen this conversation. To carry on, give any agent this digest.")
        say(digest_text(found, for_person=True))
