"""Every way of writing to the archive follows its policy on exclusions and deleted conversations."""

import pytest

from chronicle import settings
from chronicle.api import agent_imports, ingest, saved
from chronicle.api.backup import back_up
from chronicle.api.context import Context, Viewer
from chronicle.archive import deleting
from chronicle.archive.database import connect
from chronicle.archive.stored import Origin
from chronicle.errors import ChronicleError
from chronicle.ingest.imports import import_paths
from chronicle.ingest.pipeline import SYNC, Pipeline
from chronicle.ingest.sync import capture_newest
from chronicle.model import Conversation, Message, conversation_id
from chronicle.remote import protocol, receive
from chronicle.remote.send import Outbox
from support.exports import chatgpt, plain

PROJECT = "/work/shop"
MESSAGES = plain("Why retry?", "The link drops.")
EXTERNAL_ID = "0a1b2c3d-0000-4000-8000-000000000001"
CHAT = {"id": EXTERNAL_ID, "title": "notes", "project": PROJECT, "messages": MESSAGES, "saved_at": 1.7e9}
CHAT_ID = conversation_id("saved", EXTERNAL_ID)


def other_machine_with(ctx, file):
    other = settings.update_options(settings.load(ctx.settings.base.with_name("other")), host="other")
    import_paths(other, [file])
    return other


def push(ctx, file):
    for batch in Outbox(other_machine_with(ctx, file)).batches([CHAT_ID]):
        receive.store(ctx.settings, protocol.decode(batch))


def restore(ctx, file):
    backup = ctx.settings.base.with_name("backup.zip")
    back_up(Context(other_machine_with(ctx, file), Viewer("person")), backup)
    ingest.import_paths(ctx, [backup])


# Each way of writing the saved chat in `file`, whether it applies exclusions, and whether it clears tombstones.
WRITERS = {
    "sync": (lambda ctx, file: ingest.sync(ctx), True, False),
    "hook": (lambda ctx, file: capture_newest(ctx.settings), True, False),
    "push": (push, True, False),
    "transcripts": (lambda ctx, file: agent_imports.import_transcripts(ctx, file.parent, "default", 9), True, False),
    "compress": (lambda ctx, file: saved.compress(ctx, "default", days=0), True, False),
    "save": (lambda ctx, file: saved.save(ctx, "notes", MESSAGES, "default"), True, True),
    "merge": (lambda ctx, file: saved.merge(ctx, "notes", plain("And then?"), "default"), True, True),
    "agent-import": (lambda ctx, file: agent_imports.import_path(ctx, file, "", "default"), True, True),
    "import": (lambda ctx, file: ingest.import_paths(ctx, [file]), False, True),
    "restore": (restore, False, True),
}


def archived_ids(home):
    return [conversation["id"] for conversation in home.conversations("--no-sync")]


def write_chat(home, writer):
    ctx = Context(settings.load(), Viewer("agent", PROJECT))
    WRITERS[writer][0](ctx, home.write(".chronicle/chats/notes.json", CHAT))


def delete(chat_id):
    with connect(settings.load()) as db:
        deleting.delete_conversations(db, [chat_id])


@pytest.mark.parametrize("writer", WRITERS)
def test_each_writer_archives_an_ordinary_conversation(home, writer):
    write_chat(home, writer)
    assert archived_ids(home) == [CHAT_ID]


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("exclusion", ['exclude_sources = ["Saved"]', f'exclude_projects = ["{PROJECT}"]'])
def test_only_the_users_own_import_ignores_exclusions(home, writer, exclusion):
    _, applies_exclusions, _ = WRITERS[writer]
    home.write(".chronicle/settings.toml", exclusion)
    if writer == "agent-import":
        with pytest.raises(ChronicleError, match="excludes it"):
            write_chat(home, writer)
    else:
        write_chat(home, writer)
    assert archived_ids(home) == ([] if applies_exclusions else [CHAT_ID])


@pytest.mark.parametrize("writer", WRITERS)
def test_a_deleted_conversation_comes_back_only_when_someone_asks_for_it(home, writer):
    _, _, clears_tombstones = WRITERS[writer]
    delete(CHAT_ID)
    write_chat(home, writer)
    assert archived_ids(home) == ([CHAT_ID] if clears_tombstones else [])


def test_a_repair_keeps_what_is_excluded_and_revives_nothing(home, chronicle):
    home.claude_session("stays", "ok")
    write_chat(home, "sync")
    delete(CHAT_ID)
    before = archived_ids(home)
    home.write(".chronicle/settings.toml", 'exclude_sources = ["claude-code"]')
    with (home.base / "chronicle.db").open("r+b") as archive:
        archive.write(b"not a database")
    chronicle("doctor", "--repair")
    assert list(home.base.glob("chronicle.damaged-*.db"))
    assert len(before) == 1
    assert archived_ids(home) == before


def test_a_write_that_conflicts_with_another_is_prepared_again(home):
    def conversation(*texts):
        return Conversation(source="codex", external_id="one", messages=[Message("user", text) for text in texts])

    own = settings.load()
    with connect(own) as db, Pipeline(db, own, SYNC) as slow:
        slow.add(conversation("first", "second"), Origin("log"))
        with connect(own) as other_db, Pipeline(other_db, own, SYNC) as quick:
            quick.add(conversation("first"), Origin("log"))
    assert [message["text"] for message in home.messages(conversation().id)] == ["first", "second"]
    assert quick.report.added == slow.report.updated == {conversation().id}


def test_excluding_saved_chats_covers_another_apps_conversation_among_them(home):
    home.run("split", home.write("conversations.json", [chatgpt("Fares", "Why?", "Because.")]))
    home.write(".chronicle/settings.toml", 'exclude_sources = ["saved"]')
    saved.compress(Context(settings.load(), Viewer("agent", PROJECT)), "default", days=0)
    assert list(home.base.glob("chats/*.gz"))
    assert archived_ids(home) == []
