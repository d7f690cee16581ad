"""The `[knowledge]` table of the settings, which names the backend that writes notes."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from chronicle.errors import ChronicleError, UsageError
from chronicle.settings import Settings, update_options
from chronicle.text.encoding import decode

HOW_TO_CONFIGURE = (
    "Knowledge notes are off, because they send conversations to a model. Only the user can turn them on, with "
    "`chronicle knowledge configure --url http://localhost:8080/v1 --model NAME` for an OpenAI-compatible endpoint, "
    "or `chronicle knowledge configure --codex` for the Codex CLI."
)


class NotesConfig(Struct, frozen=True, forbid_unknown_fields=True):
    backend: Literal["openai", "codex"]
    url: str = ""
    model: str = ""
    key_variable: str = ""
    key_file: str = ""
    extra: dict[str, Any] = {}  # Added to each request's body.
    batch_chars: Annotated[int, Meta(ge=500)] = 12_000
    concurrency: Annotated[int, Meta(ge=1, le=32)] = 2
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 300

    def __post_init__(self) -> None:
        if self.backend == "openai":
            address = urlsplit(self.url)
            if address.scheme not in ("http", "https") or not address.hostname or address.username:
                raise ValueError("the url must look like http://localhost:8080/v1, with no password in it")
            if not self.model:
                raise ValueError("an OpenAI-compatible endpoint needs a model name")

    @property
    def endpoint(self) -> str:
        """The URL for chat completions, whether or not `url` already ends in that path."""
        parts = urlsplit(self.url)
        base = parts.path.rstrip("/").removesuffix("/chat/completions")
        return parts._replace(path=f"{base}/chat/completions").geturl()

    @property
    def destination(self) -> str:
        """Where conversations are sent, in words. It omits the URL's query, which may contain a key."""
        if self.backend == "codex":
            return f"the Codex CLI ({self.model or 'its default model'}), and through it to its provider"
        return f"{self.endpoint.partition('?')[0]} ({self.model})"

    def read_key(self) -> str:
        """Return the API key from the variable, or else from the file. It is empty if neither is configured."""
        if self.key_variable and (key := os.environ.get(self.key_variable, "").strip()):
            return key
        if self.key_file:
            return decode(Path(self.key_file).expanduser().read_bytes()).strip()
        if self.key_variable:
            raise ChronicleError(f"{self.key_variable} is not set. Set it, or name a `key_file` in the settings.")
        return ""


def notes_enabled(settings: Settings) -> bool:
    return bool(settings.options.knowledge)


def load(settings: Settings) -> NotesConfig:
    if not notes_enabled(settings):
        raise ChronicleError(HOW_TO_CONFIGURE)
    try:
        return msgspec.convert(settings.options.knowledge, NotesConfig)
    except msgspec.ValidationError as error:
        raise ChronicleError(f"Fix [knowledge] in {settings.options_file}: {error}.") from error


def update(settings: Settings, changes: Mapping[str, Any]) -> NotesConfig:
    """Check and store the changes. Naming a `backend` resets the rest, so no provider gets another's key."""
    table = dict(changes) if "backend" in changes else {**settings.options.knowledge, **changes}
    if "key_file" in changes:
        table["key_file"] = os.path.abspath(os.path.expanduser(changes["key_file"]))
    try:
        config = msgspec.convert(table, NotesConfig)
    except msgspec.ValidationError as error:
        raise UsageError(f"Can't use these options: {error}.") from error
    update_options(settings, knowledge=table)
    return config
