from collections.abc import Sequence
from pathlib import Path

import click

from chronicle.archive.filters import Filters
from chronicle.archive.naming import part_of, resolve_part
from chronicle.archive.reading import Archive, Chat
from chronicle.cli.output import note, progress_bar, say
from chronicle.cli.session import filter_options, no_sync_option, raw_option, reading, sync_first
from chronicle.errors import UsageError
from chronicle.files import write_atomically
from chronicle.render.labels import counted
from chronicle.render.markdown import conversation_markdown
from chronicle.saved.folders import safe_stem
from chronicle.settings import Settings
from chronicle.sources.exports import native
from chronicle.text.jsontext import dumps

Chosen = tuple[Chat, int | None]  # With the number of a part, if only that is wanted.


@click.command("export")
@click.argument("names", metavar="[ID]...", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Every message and detail, as JSON that `import` reads back.")
@raw_option
@click.option("--out", metavar="DIR", type=Path, help="Write one file for each conversation into this folder.")
@filter_options(without=("role",))
@no_sync_option
@click.pass_obj
def command(
    settings: Settings,
    names: tuple[str, ...],
    as_json: bool,
    raw: bool,
    out: Path | None,
    filters: Filters,
    no_sync: bool,
) -> None:
    """Write conversations as Markdown or JSON.

    With no ID, all that the filters select. `--json --raw` loses nothing.
    """
    sync_first(settings, no_sync, complete=True)
    with reading(settings, no_sync=True, raw=raw) as archive:
        chosen = [resolve_part(archive, name, filters) for name in names] or [
            (chat, None) for chat in archive.chats(filters)
        ]
        if as_json and any(part is not None for _, part in chosen):
            raise UsageError("JSON holds whole conversations. Name the conversation, or export the part as Markdown.")
        if out:
            _write_files(archive, chosen, as_json, out.expanduser())
        elif as_json and len(names) != 1:
            _print_list(archive, chosen)
        else:
            for each in chosen:
                click.echo(_document(archive, each, as_json), nl=len(chosen) > 1)
    if not chosen:
        note("No conversation matches.")


def _document(archive: Archive, chosen: Chosen, as_json: bool) -> str:
    chat, part = chosen
    if as_json:
        return dumps(native.as_json(archive.conversation(chat)), indent=2) + "\n"
    return conversation_markdown(chat, archive.dialogue(chat) if part is None else part_of(archive, chat, part))


def _print_list(archive: Archive, chosen: Sequence[Chosen]) -> None:
    """One at a time, since all of them may not fit in memory."""
    click.echo("[")
    for place, each in enumerate(chosen):
        click.echo(("," if place else "") + _document(archive, each, as_json=True), nl=False)
    click.echo("]")


def _write_files(archive: Archive, chosen: Sequence[Chosen], as_json: bool, folder: Path) -> None:
    with progress_bar("Exporting") as progress:
        for done, (chat, part) in enumerate(chosen, start=1):
            name = f"{safe_stem(chat.title)}_{chat.id}{f'__part_{part}' if part else ''}"
            document = _document(archive, (chat, part), as_json)
            write_atomically(folder / f"{name}.{'json' if as_json else 'md'}", document.encode())
            if progress:
                progress(done, len(chosen))
    say(f"Exported {counted(len(chosen), 'conversation')} to {folder}.")
