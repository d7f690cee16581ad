"""Archiving for hooks. A client waits only about a second, so this skips the imports of `context` and `api.ingest`."""

from chronicle.ingest.sync import capture_newest, capture_session

__all__ = ["capture_newest", "capture_session"]
