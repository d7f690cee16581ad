import shutil
from pathlib import Path

import click
from msgspec.structs import replace

from chronicle.archive import vectors
from chronicle.archive.database import connect
from chronicle.cli.options import no_sync_option, sync_first
from chronicle.cli.output import print_note, print_result, progress_bar
from chronicle.errors import ChronicleError, UsageError
from chronicle.render.text import pluralize
from chronicle.search.embeddings.config import chosen, has_extra, is_installed, models_folder
from chronicle.settings import Settings, update_options


@click.command("embed")
@click.option("--model", metavar="NAME-OR-FOLDER", help="The embedding model, from now on.")
@click.option("--reranker", metavar="NAME-OR-FOLDER", help="The cross-encoder for close calls, or none.")
@click.option("--remove", is_flag=True, help="Delete the vectors and models, and search by words alone.")
@no_sync_option
@click.pass_obj
def embed_command(settings: Settings, model: str | None, reranker: str | None, remove: bool, no_sync: bool) -> None:
    """Let searches find by meaning too, with local models.

    The first run downloads them from Hugging Face. Stop it at any time: the next run carries on, and
    new conversations are picked up by themselves.
    """
    given = {key: _named(value) for key, value in (("model", model), ("reranker", reranker)) if value is not None}
    if remove and given:
        raise UsageError("--remove takes no model. Give one or the other.")
    if remove:
        _remove(settings)
        return
    if not has_extra():
        raise ChronicleError(
            "Search by meaning needs the `embeddings` extra. Install Chronicle again with it, "
            'as in: uv tool install "./chronicle[embeddings]", where ./chronicle is its checkout.'
        )
    from chronicle.search.embeddings.building import embed_missing

    settings = _install(settings, given)
    sync_first(settings, no_sync)
    with progress_bar("Embedding") as progress:
        made = embed_missing(settings, progress)
    print_result(
        f"Made {pluralize(made, 'new vector')} with {chosen(settings).model}. Searches now find by meaning too."
    )


def _named(typed: str) -> str:
    """A folder is stored by its full path, since the server runs elsewhere."""
    if typed.strip().lower() in ("", "none"):
        return ""
    folder = Path(typed).expanduser()
    return str(folder.resolve()) if folder.is_dir() or typed.startswith((".", "~")) else typed


def _install(settings: Settings, given: dict[str, str]) -> Settings:
    """The settings change only once the models are known to work."""
    from chronicle.search.embeddings import install, models

    choice = replace(chosen(settings), **given)
    if not choice.model:
        raise UsageError("Name an embedding model. To search by words alone, run `chronicle embed --remove`.")
    for name, kind in ((choice.model, models.Encoder), (choice.reranker, models.Reranker)):
        if name:
            if not is_installed(settings, name):
                print_note(f"Fetching {name}")
            install.install(settings, name, kind)
    if given:
        settings = update_options(settings, embeddings=settings.options.embeddings | given)
    install.remove_all_but(settings, (choice.model, choice.reranker))
    return settings


def _remove(settings: Settings) -> None:
    if models_folder(settings).is_dir():
        shutil.rmtree(models_folder(settings))
    with connect(settings) as db:
        vectors.clear(db)
    print_result("Removed the vectors and models. Searches go by words alone.")
