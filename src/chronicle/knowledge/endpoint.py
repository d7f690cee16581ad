"""The back end for any OpenAI-compatible endpoint."""

import json
import time
import urllib.request
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit

from chronicle import __version__
from chronicle.errors import ChronicleError
from chronicle.knowledge.config import Config
from chronicle.knowledge.distilling import INSTRUCTIONS, SCHEMA, BatchError
from chronicle.text.splitter import shorten

_ATTEMPTS = 3
_LONGEST_WAIT_SECONDS = 120
_LARGEST_REPLY_BYTES = 8 << 20
_PASSING_TROUBLE = (429, 502, 503, 529)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """The text and the key go where the person said, and nowhere else."""

    def redirect_request(self, *args: Any, **options: Any) -> None:
        return None


class Endpoint:
    def __init__(self, config: Config, rest: Callable[[float], None]) -> None:
        """`rest` waits for so many seconds, and raises if the job is cancelled."""
        self._config, self._rest, self._key = config, rest, config.key()
        if not (self._key.isascii() and self._key.isprintable()):
            raise ChronicleError(
                "The key for knowledge notes must be one line of plain text. Check its file or variable."
            )
        is_local = urlsplit(config.url).hostname in ("localhost", "127.0.0.1", "::1")
        self._opener = urllib.request.build_opener(_NoRedirects, urllib.request.ProxyHandler({} if is_local else None))
        self._quiet_until = 0.0  # Shared by all of the job's threads, as a rate limit is.

    def ask(self, text: str) -> str:
        body: dict[str, Any] = {
            "model": self._config.model,
            "messages": [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": text}],
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "notes", "strict": True, "schema": SCHEMA},
            },
        }
        attempt = 0
        while True:
            self._wait_out_the_limit()
            attempt += 1
            try:
                return _answer_in(self._post(body | self._config.extra))
            except HTTPError as error:
                with error:
                    said = self._without_key(error.read(2000).decode(errors="replace"))
                if error.code in (400, 422) and body.pop("response_format", None):
                    continue  # Not every server knows schemas.
                if error.code in _PASSING_TROUBLE:
                    self._quiet_until = time.monotonic() + _seconds_in(error.headers.get("Retry-After"), 2**attempt)
                if error.code not in _PASSING_TROUBLE or attempt >= _ATTEMPTS:
                    raise BatchError(f"{_meaning(error.code)} (HTTP {error.code}): {shorten(said, 200)}") from error

    def _wait_out_the_limit(self) -> None:
        while (seconds := self._quiet_until - time.monotonic()) > 0:
            if seconds > _LONGEST_WAIT_SECONDS:
                raise BatchError(f"rate limited: the endpoint asks for a pause of {seconds:.0f} s; build again then")
            self._rest(seconds)

    def _post(self, body: dict[str, Any]) -> bytes:
        headers = {"Content-Type": "application/json", "User-Agent": f"chronicle/{__version__}"}
        headers |= {"Authorization": f"Bearer {self._key}"} if self._key else {}
        request = urllib.request.Request(self._config.endpoint, json.dumps(body, default=str).encode(), headers)
        try:
            with self._opener.open(request, timeout=self._config.timeout) as response:
                return bytes(response.read(_LARGEST_REPLY_BYTES))
        except HTTPError:
            raise
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, TimeoutError):
                raise BatchError(f"timed out after {self._config.timeout:g} s; raise `timeout`") from error
            raise BatchError(f"can't reach {self._config.destination}: {cause}") from error

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[REDACTED]") if self._key else text


def _answer_in(response: bytes) -> str:
    try:
        content = json.loads(response)["choices"][0]["message"]["content"]
        return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise BatchError("the reply is malformed: it is no chat completion; check the `url`") from error


def _meaning(status: int) -> str:
    return {401: "the key was refused", 403: "the key was refused", 429: "rate limited"}.get(
        status, "the request failed"
    )


def _seconds_in(retry_after: str | None, otherwise: float) -> float:
    """The header holds seconds or a date."""
    for read in (float, lambda date: parsedate_to_datetime(date).timestamp() - time.time()):
        try:
            return max(0.0, float(read(retry_after or "")))
        except ValueError:
            continue
    return otherwise
