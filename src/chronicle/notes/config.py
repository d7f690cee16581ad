"""The `[knowledge]` table of the settings."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from chronicle.errors import ChronicleError
from chronicle.settings import Settings
from chronicle.text.encoding import decode

HOW_TO_CONFIGURE = (
    "Knowledge notes are off, since they send conversations to a model. Only the person can turn them on, with "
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

    @property
    def endpoint(self) -> str:
        parts = urlsplit(self.url)
        return parts._replace(
            path=parts.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        ).geturl()

    @property
    def destination(self) -> str:
        """Where the text goes, fit to show."""
        if self.backend == "codex":
            return f"the Codex CLI ({self.model or 'its default model'}), and so its provider"
        return f"{self.endpoint.partition('?')[0]} ({self.model})"

    def key(self) -> str:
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
        return checked(settings.options.knowledge)
    except ValueError as error:
        raise ChronicleError(f"Mend [knowledge] in {settings.options_file}: {error}.") from error


def checked(table: dict[str, Any]) -> NotesConfig:
    """Raises ValueError with the reason."""
    config = msgspec.convert(table, NotesConfig)
    if config.backend == "openai":
        address = urlsplit(config.url)
        if address.scheme not in ("http", "https") or not address.hostname or address.username:
            raise ValueError("the url must be like http://localhost:8080/v1, with no password in it")
        if not config.model:
            raise ValueError("an OpenAI-compatible endpoint needs a model's name")
    return config
