"""Which models the person chose under `[embeddings]`, and where their copies lie."""

import hashlib
import re
from importlib.util import find_spec
from pathlib import Path

import msgspec
from msgspec import Struct

from chronicle.errors import ChronicleError
from chronicle.settings import Settings

MODEL_FILE, TOKENIZER_FILE, CARD_FILE = "model.onnx", "tokenizer.json", "card.json"

_EXTRA = ("huggingface_hub", "onnx", "onnxruntime", "safetensors", "tokenizers")


class Choice(Struct, frozen=True, forbid_unknown_fields=True):
    """A model is a name on Hugging Face or a folder."""

    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    reranker: str = "cross-encoder/ms-marco-MiniLM-L6-v2"  # Empty for none.
    whole_replies: bool = False  # Else only a reply's first passage is embedded.
    query_prefix: str = ""
    text_prefix: str = ""


class Card(Struct, frozen=True):
    """What is known of an installed model. It is written last, so it also says that the copy is whole."""

    digest: str
    pools_first_token: bool = False


def chosen(settings: Settings) -> Choice:
    try:
        return msgspec.convert(settings.options.embeddings, Choice)
    except msgspec.ValidationError as error:
        keys = ", ".join(Choice.__struct_fields__)
        raise ChronicleError(f"Can't use [embeddings] in {settings.options_file}: {error}. It takes {keys}.") from error


def models_folder(settings: Settings) -> Path:
    """In the base folder, since a client starts the server without the variables that locate other caches."""
    return settings.base / "models"


def folder_of(settings: Settings, model: str) -> Path:
    readable = re.sub(r"[^A-Za-z0-9]+", "-", model)[-40:].strip("-")
    return models_folder(settings) / f"{readable}-{hashlib.sha256(model.encode(errors='replace')).hexdigest()[:8]}"


def is_installed(settings: Settings, model: str) -> bool:
    return (folder_of(settings, model) / CARD_FILE).is_file()


def has_extra() -> bool:
    return all(map(find_spec, _EXTRA))


def embeddings_enabled(settings: Settings) -> bool:
    """Whether `chronicle embed` has been run, and this installation can use what it made."""
    return models_folder(settings).is_dir() and has_extra()
