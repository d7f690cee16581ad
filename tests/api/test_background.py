"""The servers' sync policy."""

import threading
import time

from chronicle.api import background, conversations
from chronicle.api.context import Context, Viewer
from chronicle.ingest.sync import sync
from chronicle.settings import load as load_settings

SESSION = "0a1b2c3d-0000-4000-8000-000000000001"


def test_current_is_found_when_it_was_written_during_a_sync(home, monkeypatch):
    finished = threading.Event()

    def linger_after_the_first_sync(*args):
        report = sync(*args)
        if not finished.is_set():
            finished.set()
            time.sleep(0.5)
        return report

    monkeypatch.setattr(background, "sync", linger_after_the_first_sync)
    settings = load_settings()
    syncer = background.BackgroundSync(settings)
    syncer.start()
    finished.wait(60)
    home.claude_session("just typed", session=SESSION)
    ctx = Context(settings, Viewer("agent", str(home.path), SESSION), syncer.refresh)
    assert conversations.locate(ctx, "current").conversation.external_id == SESSION


def test_a_sync_that_is_just_starting_can_be_waited_for(home, monkeypatch):
    syncer, start, started = background.BackgroundSync(load_settings()), threading.Thread.start, []

    def wait_before_starting(thread):
        syncer.stop()
        started.append(thread.name)
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", wait_before_starting)
    syncer.start()
    syncer.stop()
    assert started == ["sync"]
