import errno
import os

import pytest

from chronicle import settings
from chronicle.archive.privacy import Viewer
from chronicle.errors import ChronicleError
from chronicle.saved.annotating import AnnotationUpdate, annotate
from chronicle.saved.save import merge, save
from support.exports import plain


def test_a_full_disk_leaves_the_old_file_and_the_archive_as_they_were(home, monkeypatch):
    own, viewer = settings.load(), Viewer("agent", str(home.path))
    saved = save(own, viewer, "notes", plain("first"), "default")
    before = saved.path.read_bytes()

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    for change in (
        lambda: save(own, viewer, "notes", plain("first", "second"), "default"),
        lambda: merge(own, viewer, "notes", plain("second"), "default"),
        lambda: annotate(own, saved.id, AnnotationUpdate(title="New", message=1, text="other")),
    ):
        with pytest.raises(ChronicleError, match="No space left"):
            change()
    assert {path.name: path.read_bytes() for path in own.chats_folder.iterdir()} == {"notes.json": before}
    assert [(each["title"], each["message_count"]) for each in home.conversations()] == [("notes", 1)]
