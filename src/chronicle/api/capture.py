"""Archiving for hooks. It is apart from `api.ingest`, whose imports are too slow for a client that waits a second."""

from chronicle.ingest.sync import capture_newest, capture_session

__all__ = ["capture_newest", "capture_session"]
