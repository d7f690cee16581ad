"""`embed`."""

from pathlib import Path

import click

from chronicle.api import embeddings
from chronicle.api.context import Context
from chronicle.cli.options import no_sync_option, with_context
from chronicle.cli.output import print_result
from chronicle.errors import UsageError
from chronicle.render.text import pluralize


@click.command("embed")
@click.option("--model", metavar="NAME-OR-FOLDER", help="Use this embedding model from now on.")
@click.option("--reranker", metavar="NAME-OR-FOLDER", help="Use this cross-encoder to order close results, or `none`.")
@click.option("--remove", is_flag=True, help="Delete the vectors and models, and search by words alone.")
@no_sync_option
@with_context
def embed_command(ctx: Context, model: str | None, reranker: str | None, remove: bool) -> None:
    """Turn on search by meaning, with a local model.

    The first run downloads the model from Hugging Face. You can stop it at any time, and the next run carries on.
    After that, new conversations are embedded automatically.
    """
    if remove and (model is not None or reranker is not None):
        raise UsageError("--remove can't be combined with --model or --reranker.")
    if remove:
        embeddings.disable(ctx)
        print_result("Removed the vectors and models. Searches go by words alone.")
        return
    used, count = embeddings.enable(ctx, _model_name(model), _model_name(reranker))
    print_result(f"Made {pluralize(count, 'new vector')} with {used}. Searches now find by meaning too.")


def _model_name(typed: str | None) -> str | None:
    """A folder becomes an absolute path, because the server runs in another working folder."""
    if typed is None:
        return None
    if typed.strip().lower() in ("", "none"):
        return ""
    folder = Path(typed).expanduser()
    return str(folder.resolve()) if folder.is_dir() or typed.startswith((".", "~")) else typed
