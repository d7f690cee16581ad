"""What travels and what is kept. Both halves run in this process, on real archives and through real frames."""

import shutil

import pytest
from msgspec.structs import replace

from chronicle import settings
from chronicle.archive import deleting
from chronicle.archive.database import connect
from chronicle.archive.filters import Filters
from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import open_archive
from chronicle.archive.write import load
from chronicle.errors import ChronicleError
from chronicle.ingest.imports import import_conversations
from chronicle.ingest.sync import sync
from chronicle.model import AnnotationChange, Annotations, Conversation, Message, ToolCall
from chronicle.remote import protocol, receive
from chronicle.remote.protocol import ConversationCopy, TransferBatch
from chronicle.remote.send import Outbox
from chronicle.saved.annotating import AnnotationUpdate, annotate

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
START = 1_774_000_000


def talk(*texts, name="one", start=START, **details):
    messages = [
        Message("assistant" if place % 2 else "user", text, start and start + place, f"{name}-{place}")
        for place, text in enumerate(texts)
    ]
    return Conversation(**{"source": "codex", "folder": "/work/shop"} | details, external_id=name, messages=messages)


class Machine:
    def __init__(self, base, host):
        self.settings = settings.update_options(settings.load(base), host=host)

    def configure(self, **options):
        self.settings = settings.update_options(self.settings, **options)

    def has(self, *conversations):
        import_conversations(self.settings, conversations, "a-file")
        return self

    def takes_from(self, sender):
        """How many conversations travelled."""
        outbox = Outbox(sender.settings)
        wanted = receive.choose(self.settings, protocol.decode(protocol.encode(outbox.offers)))
        return sum(receive.store(self.settings, protocol.decode(each)).received for each in outbox.batches(wanted.ids))

    def conversations(self, **filters):
        with open_archive(self.settings, Viewer("person")) as archive:
            return archive.conversations(Filters(**filters))

    def hosts(self):
        return {chat.external_id: chat.host for chat in self.conversations()}

    def stored(self, name="one"):
        with connect(self.settings) as db:
            return load(db, talk(name=name).id).conversation

    def texts(self):
        return [each.text for each in self.stored().messages]

    def dialogue(self):
        return [each.text for each in self.stored().messages if each.is_dialogue]


@pytest.fixture
def laptop(tmp_path):
    return Machine(tmp_path / "laptop", "laptop")


@pytest.fixture
def desk(tmp_path):
    return Machine(tmp_path / "desk", "desk")


@pytest.fixture
def hub(tmp_path):
    return Machine(tmp_path / "hub", "hub")


def test_everything_in_a_conversation_arrives(laptop, hub):
    tags = Annotations("Fees", "bug", ("money",), (AnnotationChange(START, "tags", "", "money"),))
    whole = talk("Why 手数料?", "Rounding.", title="Fee", branch="fix", model="m", names=("f.json",), annotations=tags)
    tool = ToolCall("shell", "c1", "failed", "pytest", ("a.py",), ("b.py",), "sub")
    whole.messages += [
        Message("assistant", "pytest", START + 5, "call", "tool_call", None, tool),
        Message("tool", "1 failed", None, "result", "tool_result", "subagent", tool),
    ]
    assert hub.takes_from(laptop.has(whole)) == 1
    assert hub.stored() == replace(laptop.stored(), host="laptop")


def test_only_what_changed_is_sent_again(laptop, hub):
    laptop.has(talk("Hi", "Hello"), talk("Other", name="two"))
    assert [hub.takes_from(laptop), hub.takes_from(laptop)] == [2, 0]
    laptop.has(talk("Hi", "Hello", "More"))
    assert [hub.takes_from(laptop), hub.takes_from(laptop)] == [1, 0]
    assert hub.texts() == ["Hi", "Hello", "More"]


def test_a_restored_or_emptied_receiver_is_refilled(laptop, hub, tmp_path):
    hub.takes_from(laptop.has(talk("Hi"), talk("Same", name="two")))
    shutil.copy(hub.settings.archive_file, tmp_path / "backup")
    hub.takes_from(laptop.has(talk("Hi", "Hello"), talk("New", name="three")))
    shutil.copy(tmp_path / "backup", hub.settings.archive_file)
    assert hub.takes_from(laptop) == 2
    assert hub.texts() == ["Hi", "Hello"]
    hub.settings.archive_file.unlink()
    assert hub.takes_from(laptop) == 3


def test_what_the_receiver_pruned_is_not_sent_even_when_it_grows(laptop, hub):
    hub.takes_from(laptop.has(talk("Hi")))
    with connect(hub.settings) as db:
        deleting.delete_conversations(db, [talk().id])
    assert hub.takes_from(laptop.has(talk("Hi", "Hello"))) == 0
    unasked = TransferBatch(
        Outbox(laptop.settings).offers.sender, [ConversationCopy("0" * 24, talk("Hi", host="laptop"))]
    )
    assert receive.store(hub.settings, unasked).added == 0
    assert hub.conversations() == []


def test_a_pruned_message_stays_out(laptop, hub):
    hub.takes_from(laptop.has(talk("Hi", "Regrettable")))
    with connect(hub.settings) as db:
        deleting.delete_messages(db, talk().id, ["one-1"], {})
    assert hub.takes_from(laptop) == 0
    hub.takes_from(laptop.has(talk("Hi", "Regrettable", "More")))
    assert hub.texts() == ["Hi", "More"]


@pytest.mark.parametrize("later_comes_first", [True, False])
def test_the_copy_that_ends_later_wins_though_it_is_shorter(laptop, desk, hub, later_comes_first):
    later = talk("Hi", "Hello")
    later.messages.append(Message("user", "Next day", START + 90_000, "next"))
    senders = [desk.has(later), laptop.has(talk("Hi", "Hello", "A", "B", "C"))]
    for sender in senders if later_comes_first else reversed(senders):
        hub.takes_from(sender)
    assert hub.dialogue() == ["Hi", "Hello", "Next day"]
    assert hub.hosts() == {"one": "desk"}
    assert [hub.takes_from(sender) for sender in senders] == [0, 0]


def test_without_times_the_fuller_copy_wins(laptop, desk, hub):
    hub.takes_from(laptop.has(talk("Hi", "Hello", "More", start=None)))
    hub.takes_from(desk.has(talk("Hi", "Other", start=None)))
    assert hub.dialogue() == ["Hi", "Hello", "More"]


def test_a_conversation_carried_on_here_leads_again(laptop, desk):
    laptop.has(talk("Hi", "Hello")).takes_from(desk.has(talk("Hi", "Hello", "A", "B", "C")))
    carried_on = talk("Hi", "Hello")
    carried_on.messages.append(Message("user", "Next day", START + 90_000, "next"))
    assert laptop.has(carried_on).dialogue() == ["Hi", "Hello", "Next day"]
    assert "C" in laptop.texts()


def with_secrets(*more):
    conversation = talk(f"Use {SECRET} now", "Done", *more, title=f"Key {SECRET}")
    tool = ToolCall("shell", "c1", "ok", f"login {SECRET}")
    conversation.messages.insert(1, Message("assistant", f"login {SECRET}", START, "call", "tool_call", None, tool))
    return conversation


def test_secrets_are_masked_before_they_leave_and_again_on_arrival(laptop, hub):
    outbox = Outbox(laptop.has(with_secrets()).settings)
    [frame] = outbox.batches([talk().id])
    assert SECRET not in repr([outbox.offers, protocol.decode(frame)])
    careless = TransferBatch(outbox.offers.sender, [ConversationCopy("0" * 24, replace(with_secrets(), host="laptop"))])
    receive.store(hub.settings, careless)
    assert SECRET not in repr(hub.stored())
    assert hub.dialogue() == ["Use [REDACTED] now", "Done"]


@pytest.mark.parametrize("original_comes_first", [True, False])
def test_a_later_masked_copy_adds_to_a_local_original_and_replaces_none_of_it(laptop, desk, original_comes_first):
    desk.has(with_secrets("And then?"))
    if original_comes_first:
        laptop.has(with_secrets())
    laptop.takes_from(desk)
    if not original_comes_first:
        laptop.has(with_secrets())
    laptop.takes_from(desk.has(with_secrets("And then?", "That is all.")))
    expected = with_secrets("And then?", "That is all.")
    assert (laptop.stored().title, laptop.stored().messages) == (expected.title, expected.messages)
    assert [(chat.host, chat.origin) for chat in laptop.conversations()] == [("laptop", "a-file")]


def test_a_message_that_grew_a_secret_is_not_left_half_written(laptop, hub):
    hub.takes_from(laptop.has(talk("Key?", "It is")))
    hub.takes_from(laptop.has(talk("Key?", f"It is {SECRET}, as before.", title="Renamed")))
    assert hub.texts() == ["Key?", "It is [REDACTED], as before."]
    assert hub.stored().title == "Renamed"


def test_private_history_is_not_even_offered(laptop):
    laptop.has(talk("Open"), talk("Mine", name="two", folder="/work/diary"), talk("Too", name="three", source="aider"))
    laptop.configure(private_folders=["/work/diary"], private_sources=["aider"])
    outbox = Outbox(laptop.settings)
    assert [offer.id for offer in outbox.offers.offers] == [talk().id]
    assert list(outbox.batches([talk(name="two").id])) == []


def test_what_the_receiver_excludes_is_not_sent_until_it_stops_excluding_it(laptop, hub):
    hub.configure(exclude_projects=["shop"])
    assert hub.takes_from(laptop.has(talk("Hi"))) == 0
    hub.configure(exclude_projects=[])
    assert hub.takes_from(laptop) == 1


def test_a_machine_is_not_sent_its_own_history_unless_it_lost_it_or_it_was_tagged(laptop, desk):
    desk.takes_from(laptop.has(talk("Hi", "Hello")))
    assert laptop.takes_from(desk) == 0
    desk.has(replace(desk.stored(), annotations=Annotations(tags=("keep",))))
    assert [laptop.takes_from(desk), laptop.takes_from(desk)] == [1, 0]
    assert laptop.stored().annotations.tags == ("keep",)
    laptop.settings.archive_file.unlink()
    assert laptop.takes_from(desk) == 1
    assert laptop.stored().host == ""


def test_machines_with_one_name_are_told_apart(laptop, desk, hub):
    for each in (laptop, desk, hub):
        each.configure(host="ubuntu")
    hub.has(talk("Here", name="own")).takes_from(laptop.has(talk("Hi")))
    hub.takes_from(desk.has(talk("Ho", name="two")))
    hosts = hub.hosts()
    assert hosts["own"] == "ubuntu"
    assert len(set(hosts.values())) == 3
    assert [chat.external_id for chat in hub.conversations(hosts=(hosts["two"],))] == ["two"]
    desk.configure(host="desk")
    assert hub.takes_from(desk) == 0
    assert hub.hosts() == hosts | {"two": "desk"}


def test_namesakes_keep_their_names_after_a_repair(laptop, desk, hub):
    desk.configure(host="laptop")
    hub.takes_from(laptop.has(talk("Hi")))
    hub.takes_from(desk.has(talk("Ho", name="two")))
    before = hub.hosts()
    with connect(hub.settings) as db:
        db.executescript("DELETE FROM machines; DELETE FROM received")
    hub.takes_from(desk.has(talk("New", name="three")))
    hub.takes_from(laptop)
    assert hub.hosts() == before | {"three": before["two"]}


def test_a_saved_chat_outlives_a_sync_and_takes_tags_where_its_file_is_not(laptop, hub):
    path = laptop.settings.chats_folder / "notes.json"
    path.parent.mkdir()
    path.write_text('[{"role": "user", "content": "Remember the fee"}]', "utf-8")
    sync(laptop.settings)
    assert hub.takes_from(laptop) == 1
    sync(hub.settings)
    annotate(hub.settings, hub.conversations()[0].id, AnnotationUpdate(add_tags=["money"]))
    assert [chat.host for chat in hub.conversations(tags=("money",))] == ["laptop"]


def test_history_that_is_passed_on_keeps_its_machine(laptop, desk, hub):
    desk.has(talk("Ho", name="two")).takes_from(laptop.has(talk("Hi")))
    hub.takes_from(desk)
    hub.takes_from(laptop)
    assert hub.hosts() == {"one": "laptop", "two": "desk"}


def test_a_copied_folder_is_not_taken_for_another_machine(laptop, desk):
    desk.takes_from(laptop.has(talk("Hi")))
    shutil.copy(laptop.settings.base / "machine-id", desk.settings.base)
    with pytest.raises(ChronicleError, match="delete the file `machine-id`"):
        desk.takes_from(laptop)


def test_one_repository_is_one_project(laptop, desk, hub, home):
    home.write("shop/.git/config", '[remote "origin"]\n\turl = git@example.com:acme/shop.git\n')
    hub.takes_from(laptop.has(talk("Hi", folder=str(home.path / "shop/src"))))
    hub.takes_from(desk.has(talk("Ho", name="two", folder="D:\\store", remote="https://example.com/acme/shop")))
    assert [chat.folder.project for chat in hub.conversations()] == ["example.com/acme/shop"] * 2


def test_a_conversation_too_large_to_send_costs_only_itself(laptop, hub, monkeypatch):
    monkeypatch.setattr(protocol, "MAX_UNPACKED_BYTES", 5000)
    outbox = Outbox(laptop.has(talk("Hi"), talk("word " * 2000, name="two")).settings)
    for frame in outbox.batches([offer.id for offer in outbox.offers.offers]):
        receive.store(hub.settings, protocol.decode(frame))
    assert list(hub.hosts()) == ["one"]
    assert outbox.too_large == [talk(name="two").id]


def test_a_source_that_the_receiver_does_not_know_is_named_and_not_asked_for(laptop, hub):
    offered = Outbox(laptop.has(talk("Hi")).settings).offers
    wanted = receive.choose(hub.settings, replace(offered, offers=[replace(offered.offers[0], source="next-app")]))
    assert (wanted.ids, wanted.unknown_sources) == ([], ["next-app"])
