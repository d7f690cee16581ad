"""The servers' log: on stderr, masked, and as JSON lines if CHRONICLE_LOG_FORMAT asks for that."""

import json
import logging
import os

from chronicle.text.dates import iso
from chronicle.text.encoding import strip_control_chars
from chronicle.text.masking import mask


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time, message = iso(record.created), mask(super().format(record))
        if self._as_json:
            return json.dumps({"time": time, "level": record.levelname, "logger": record.name, "message": message})
        return strip_control_chars(f"{time} {record.levelname} {record.name}: {message}")


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(os.environ.get("CHRONICLE_LOG_FORMAT", "").strip().lower() == "json"))
    wanted = os.environ.get("CHRONICLE_LOG_LEVEL", "").strip().upper() or "WARNING"
    level = logging.getLevelNamesMapping().get(wanted)
    logging.basicConfig(level=level or logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    if level is None:
        logging.getLogger("chronicle").warning(
            "CHRONICLE_LOG_LEVEL=%s is unknown. Use debug, info, warning or error.", wanted
        )
