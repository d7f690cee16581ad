"""Installing a model into the base folder. Only `chronicle embed` calls this, so nothing else can download."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import msgspec

from chronicle.errors import ChronicleError
from chronicle.files import write_atomically
from chronicle.search.embeddings import models
from chronicle.search.embeddings.bert import can_convert, to_onnx
from chronicle.search.embeddings.config import (
    CARD_FILE,
    MODEL_FILE,
    TOKENIZER_FILE,
    ModelCard,
    model_folder,
    models_folder,
)
from chronicle.settings import Settings

_QUANTIZED = ("onnx/model_quantized.onnx", "model_quantized.onnx")
_FULL_SIZE = ("onnx/model.onnx", "model.onnx")
_WEIGHTS, _CONFIG, _POOLING = "model.safetensors", "config.json", "1_Pooling/config.json"

Fetch = Callable[[str], Path]


def install(settings: Settings, model: str, kind: type[models.Encoder | models.Reranker]) -> None:
    """Download or copy a model. A working download is kept, but a folder is copied again: it may have changed."""
    source, target = Path(model).expanduser(), model_folder(settings, model)
    if not source.is_dir() and _is_usable(target, kind):
        return
    try:
        names, fetch = _in_folder(source) if source.is_dir() or source.is_absolute() else _on_hub(model)
        graph, tokenizer = _graph(names, fetch), fetch(TOKENIZER_FILE).read_bytes()
        pools_first_token = bool(_json(_POOLING, names, fetch).get("pooling_mode_cls_token"))
        card = ModelCard(hashlib.sha256(graph + tokenizer).hexdigest()[:16], pools_first_token)
        kind(graph, tokenizer, card)
    except Exception as error:  # The hub's client, ONNX Runtime and the tokenizer share no narrower type.
        reason = " ".join(str(error).split())[:200].rstrip(".")
        raise ChronicleError(
            f"Can't use the model {model}: {reason}. Check the name and the network, or name a folder that holds "
            f"{TOKENIZER_FILE} and either {MODEL_FILE} or a BERT model's {_WEIGHTS} and {_CONFIG}."
        ) from error
    for name, content in ((MODEL_FILE, graph), (TOKENIZER_FILE, tokenizer), (CARD_FILE, msgspec.json.encode(card))):
        write_atomically(target / name, content)


def remove_all_but(settings: Settings, kept: Collection[str]) -> None:
    wanted = {model_folder(settings, model) for model in kept}
    for folder in set(models_folder(settings).glob("*/")) - wanted:
        shutil.rmtree(folder)


def _is_usable(folder: Path, kind: type[models.Encoder | models.Reranker]) -> bool:
    try:
        models.load(folder, kind)
    except ChronicleError:
        return False
    return True


def _in_folder(folder: Path) -> tuple[Collection[str], Fetch]:
    if not folder.is_dir():
        raise ValueError("there is no such folder")
    names = (*_QUANTIZED, *_FULL_SIZE, _WEIGHTS, _CONFIG, _POOLING)
    return [name for name in names if (folder / name).is_file()], folder.joinpath


def _on_hub(model: str) -> tuple[Collection[str], Fetch]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, model_info

    listing = model_info(model)
    names = [file.rfilename for file in listing.siblings or ()]
    return names, lambda name: Path(hf_hub_download(model, name, revision=listing.sha))


def _graph(names: Collection[str], fetch: Fetch) -> bytes:
    """The model as an ONNX graph, from the fastest format that it is published in."""
    config = _json(_CONFIG, names, fetch)
    convertible = [_WEIGHTS] if can_convert(config) else []
    for name in (*_QUANTIZED, *convertible, *_FULL_SIZE):
        if name in names:
            return to_onnx(fetch(name), config) if name == _WEIGHTS else fetch(name).read_bytes()
    raise ValueError("it has no weights in a form that Chronicle can run")


def _json(name: str, names: Collection[str], fetch: Fetch) -> dict[str, Any]:
    return dict(json.loads(fetch(name).read_bytes())) if name in names else {}
