"""The `[embeddings]` table of the settings, and where the models are installed."""

import hashlib
import re
from importlib.util import find_spec
from pathlib import Path

import msgspec
from msgspec import Struct

from chronicle.errors import ChronicleError
from chronicle.settings import Settings

MODEL_FILE, TOKENIZER_FILE, CARD_FILE = "model.onnx", "tokenizer.json", "card.json"

_EXTRA_MODULES = ("huggingface_hub", "onnx", "onnxruntime", "safetensors", "tokenizers")


class EmbeddingsConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """A model is a name on Hugging Face or a folder."""

    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    reranker: str = ""  # None by default: it slows every search, and adds little on coding conversations.
    whole_replies: bool = False  # If false, only a reply's first passage is embedded.
    query_prefix: str = ""
    text_prefix: str = ""


class ModelCard(Struct, frozen=True):
    """Describes an installed model. Its file is written last, so its presence shows that the copy is complete."""

    digest: str
    pools_first_token: bool = False


def load_config(settings: Settings) -> EmbeddingsConfig:
    try:
        return msgspec.convert(settings.options.embeddings, EmbeddingsConfig)
    except msgspec.ValidationError as error:
        keys = ", ".join(EmbeddingsConfig.__struct_fields__)
        raise ChronicleError(f"Can't use [embeddings] in {settings.options_file}: {error}. It takes {keys}.") from error


def models_folder(settings: Settings) -> Path:
    """It is in the base folder, because clients start the server without the variables that locate the usual caches."""
    return settings.base / "models"


def model_folder(settings: Settings, model: str) -> Path:
    readable = re.sub(r"[^A-Za-z0-9]+", "-", model)[-40:].strip("-")
    return models_folder(settings) / f"{readable}-{hashlib.sha256(model.encode(errors='replace')).hexdigest()[:8]}"


def is_installed(settings: Settings, model: str) -> bool:
    return (model_folder(settings, model) / CARD_FILE).is_file()


def has_extra() -> bool:
    """Whether the package's `embeddings` extra is installed."""
    return all(map(find_spec, _EXTRA_MODULES))


def embeddings_enabled(settings: Settings) -> bool:
    """Whether `chronicle embed` has been run, and this installation can use what it made."""
    return models_folder(settings).is_dir() and has_extra()
