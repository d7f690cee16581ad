import errno
import os

import pytest

from chronicle import settings
from chronicle.api.annotations import AnnotationUpdate, update
from chronicle.api.context import Context, Viewer
from chronicle.api.saved import merge, save
from chronicle.errors import ChronicleError
from support.exports import plain


def test_a_full_disk_leaves_the_old_file_and_the_archive_as_they_were(home, monkeypatch):
    ctx = Context(settings.load(), Viewer("agent", str(home.path)))
    saved = save(ctx, "notes", plain("first"), "default")
    before = saved.path.read_bytes()

    def fail_as_if_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail_as_if_full)
    for change in (
        lambda: save(ctx, "notes", plain("first", "second"), "default"),
        lambda: merge(ctx, "notes", plain("second"), "default"),
        lambda: update(ctx, saved.id, AnnotationUpdate(title="New", message=1, text="other")),
    ):
        with pytest.raises(ChronicleError, match="No space left"):
            change()
    assert {path.name: path.read_bytes() for path in ctx.settings.chats_folder.iterdir()} == {"notes.json": before}
    assert [(each["title"], each["message_count"]) for each in home.conversations()] == [("notes", 1)]
