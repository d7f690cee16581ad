"""What is sent, and how the receiver merges it. Both halves run in this process, with real archives and frames."""

import shutil

import pytest
from msgspec.structs import replace

from chronicle import settings
from chronicle.api import annotations
from chronicle.api.context import Context
from chronicle.archive import deleting
from chronicle.archive.database import connect
from chronicle.archive.filters import Filters
from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import open_archive
from chronicle.archive.stored import load
from chronicle.errors import ChronicleError
from chronicle.ingest.imports import import_conversations
from chronicle.ingest.sync import sync
from chronicle.model import AnnotationChange, Annotations, Conversation, Message, ToolCall
from chronicle.remote import protocol, receive
from chronicle.remote.protocol import ConversationCopy, TransferBatch
from chronicle.remote.send import Outbox

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
START = 1_774_000_000


def sample(*texts, name="one", start=START, **details):
    messages = [
        Message("assistant" if index % 2 else "user", text, start and start + index, f"{name}-{index}")
        for index, text in enumerate(texts)
    ]
    return Conversation(**{"source": "codex", "folder": "/work/shop"} | details, external_id=name, messages=messages)


class Machine:
    def __init__(self, base, host):
        self.settings = settings.update_options(settings.load(base), host=host)

    def configure(self, **options):
        self.settings = settings.update_options(self.settings, **options)

    def add(self, *conversations):
        import_conversations(self.settings, conversations, "a-file")
        return self

    def receive_from(self, sender):
        """Run a whole transfer, and return how many conversations were sent."""
        outbox = Outbox(sender.settings)
        wanted = receive.choose(self.settings, protocol.decode(protocol.encode(outbox.offers)))
        return sum(
            receive.store(self.settings, protocol.decode(frame)).received for frame in outbox.batches(wanted.ids)
        )

    def conversations(self, **filters):
        with open_archive(self.settings, Viewer("person")) as archive:
            return archive.conversations(Filters(**filters))

    def hosts(self):
        return {info.external_id: info.host for info in self.conversations()}

    def stored(self, name="one"):
        with connect(self.settings) as db:
            return load(db, sample(name=name).id).conversation

    def texts(self):
        return [message.text for message in self.stored().messages]

    def dialogue(self):
        return [message.text for message in self.stored().messages if message.is_dialogue]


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
    whole = sample(
        "Why 手数料?", "Rounding.", title="Fee", branch="fix", model="m", names=("f.json",), annotations=tags
    )
    tool = ToolCall("shell", "c1", "failed", "pytest", ("a.py",), ("b.py",), "sub")
    whole.messages += [
        Message("assistant", "pytest", START + 5, "call", "tool_call", None, tool),
        Message("tool", "1 failed", None, "result", "tool_result", "subagent", tool),
    ]
    assert hub.receive_from(laptop.add(whole)) == 1
    assert hub.stored() == replace(laptop.stored(), host="laptop")


def test_only_what_changed_is_sent_again(laptop, hub):
    laptop.add(sample("Hi", "Hello"), sample("Other", name="two"))
    assert [hub.receive_from(laptop), hub.receive_from(laptop)] == [2, 0]
    laptop.add(sample("Hi", "Hello", "More"))
    assert [hub.receive_from(laptop), hub.receive_from(laptop)] == [1, 0]
    assert hub.texts() == ["Hi", "Hello", "More"]


def test_a_restored_or_emptied_receiver_is_refilled(laptop, hub, tmp_path):
    hub.receive_from(laptop.add(sample("Hi"), sample("Same", name="two")))
    shutil.copy(hub.settings.archive_file, tmp_path / "backup")
    hub.receive_from(laptop.add(sample("Hi", "Hello"), sample("New", name="three")))
    shutil.copy(tmp_path / "backup", hub.settings.archive_file)
    assert hub.receive_from(laptop) == 2
    assert hub.texts() == ["Hi", "Hello"]
    hub.settings.archive_file.unlink()
    assert hub.receive_from(laptop) == 3


def test_what_the_receiver_pruned_is_not_sent_even_when_it_grows(laptop, hub):
    hub.receive_from(laptop.add(sample("Hi")))
    with connect(hub.settings) as db:
        deleting.delete_conversations(db, [sample().id])
    assert hub.receive_from(laptop.add(sample("Hi", "Hello"))) == 0
    unrequested = TransferBatch(
        Outbox(laptop.settings).offers.sender, [ConversationCopy("0" * 24, sample("Hi", host="laptop"))]
    )
    assert receive.store(hub.settings, unrequested).added == 0
    assert hub.conversations() == []


def test_a_pruned_message_stays_out(laptop, hub):
    hub.receive_from(laptop.add(sample("Hi", "Regrettable")))
    with connect(hub.settings) as db:
        deleting.delete_messages(db, sample().id, ["one-1"], {})
    assert hub.receive_from(laptop) == 0
    hub.receive_from(laptop.add(sample("Hi", "Regrettable", "More")))
    assert hub.texts() == ["Hi", "More"]


@pytest.mark.parametrize("later_comes_first", [True, False])
def test_the_copy_that_ends_later_wins_though_it_is_shorter(laptop, desk, hub, later_comes_first):
    later = sample("Hi", "Hello")
    later.messages.append(Message("user", "Next day", START + 90_000, "next"))
    senders = [desk.add(later), laptop.add(sample("Hi", "Hello", "A", "B", "C"))]
    for sender in senders if later_comes_first else reversed(senders):
        hub.receive_from(sender)
    assert hub.dialogue() == ["Hi", "Hello", "Next day"]
    assert hub.hosts() == {"one": "desk"}
    assert [hub.receive_from(sender) for sender in senders] == [0, 0]


def test_without_times_the_fuller_copy_wins(laptop, desk, hub):
    hub.receive_from(laptop.add(sample("Hi", "Hello", "More", start=None)))
    hub.receive_from(desk.add(sample("Hi", "Other", start=None)))
    assert hub.dialogue() == ["Hi", "Hello", "More"]


def test_continuing_a_conversation_here_makes_our_copy_win_again(laptop, desk):
    laptop.add(sample("Hi", "Hello")).receive_from(desk.add(sample("Hi", "Hello", "A", "B", "C")))
    continued = sample("Hi", "Hello")
    continued.messages.append(Message("user", "Next day", START + 90_000, "next"))
    assert laptop.add(continued).dialogue() == ["Hi", "Hello", "Next day"]
    assert "C" in laptop.texts()


def with_secrets(*more):
    conversation = sample(f"Use {SECRET} now", "Done", *more, title=f"Key {SECRET}")
    tool = ToolCall("shell", "c1", "ok", f"login {SECRET}")
    conversation.messages.insert(1, Message("assistant", f"login {SECRET}", START, "call", "tool_call", None, tool))
    return conversation


def test_secrets_are_masked_before_they_leave_and_again_on_arrival(laptop, hub):
    outbox = Outbox(laptop.add(with_secrets()).settings)
    [frame] = outbox.batches([sample().id])
    assert SECRET not in repr([outbox.offers, protocol.decode(frame)])
    unmasked = TransferBatch(outbox.offers.sender, [ConversationCopy("0" * 24, replace(with_secrets(), host="laptop"))])
    receive.store(hub.settings, unmasked)
    assert SECRET not in repr(hub.stored())
    assert hub.dialogue() == ["Use [REDACTED] now", "Done"]


@pytest.mark.parametrize("original_comes_first", [True, False])
def test_a_later_masked_copy_adds_to_a_local_original_and_replaces_none_of_it(laptop, desk, original_comes_first):
    desk.add(with_secrets("And then?"))
    if original_comes_first:
        laptop.add(with_secrets())
    laptop.receive_from(desk)
    if not original_comes_first:
        laptop.add(with_secrets())
    laptop.receive_from(desk.add(with_secrets("And then?", "That is all.")))
    expected = with_secrets("And then?", "That is all.")
    assert (laptop.stored().title, laptop.stored().messages) == (expected.title, expected.messages)
    assert [(info.host, info.origin) for info in laptop.conversations()] == [("laptop", "a-file")]


def test_a_message_that_grew_to_include_a_secret_is_updated(laptop, hub):
    hub.receive_from(laptop.add(sample("Key?", "It is")))
    hub.receive_from(laptop.add(sample("Key?", f"It is {SECRET}, as before.", title="Renamed")))
    assert hub.texts() == ["Key?", "It is [REDACTED], as before."]
    assert hub.stored().title == "Renamed"


def test_private_history_is_not_even_offered(laptop):
    laptop.add(
        sample("Open"), sample("Mine", name="two", folder="/work/diary"), sample("Too", name="three", source="aider")
    )
    laptop.configure(private_folders=["/work/diary"], private_sources=["aider"])
    outbox = Outbox(laptop.settings)
    assert [offer.id for offer in outbox.offers.offers] == [sample().id]
    assert list(outbox.batches([sample(name="two").id])) == []


def test_what_the_receiver_excludes_is_not_sent_until_it_stops_excluding_it(laptop, hub):
    hub.configure(exclude_projects=["shop"])
    assert hub.receive_from(laptop.add(sample("Hi"))) == 0
    hub.configure(exclude_projects=[])
    assert hub.receive_from(laptop) == 1


def test_a_machine_is_not_sent_its_own_history_unless_it_lost_it_or_it_was_tagged(laptop, desk):
    desk.receive_from(laptop.add(sample("Hi", "Hello")))
    assert laptop.receive_from(desk) == 0
    desk.add(replace(desk.stored(), annotations=Annotations(tags=("keep",))))
    assert [laptop.receive_from(desk), laptop.receive_from(desk)] == [1, 0]
    assert laptop.stored().annotations.tags == ("keep",)
    laptop.settings.archive_file.unlink()
    assert laptop.receive_from(desk) == 1
    assert laptop.stored().host == ""


def test_machines_with_one_name_are_told_apart(laptop, desk, hub):
    for machine in (laptop, desk, hub):
        machine.configure(host="ubuntu")
    hub.add(sample("Here", name="own")).receive_from(laptop.add(sample("Hi")))
    hub.receive_from(desk.add(sample("Ho", name="two")))
    hosts = hub.hosts()
    assert hosts["own"] == "ubuntu"
    assert len(set(hosts.values())) == 3
    assert [info.external_id for info in hub.conversations(hosts=(hosts["two"],))] == ["two"]
    desk.configure(host="desk")
    assert hub.receive_from(desk) == 0
    assert hub.hosts() == hosts | {"two": "desk"}


def test_machines_with_one_name_keep_their_host_names_after_a_repair(laptop, desk, hub):
    desk.configure(host="laptop")
    hub.receive_from(laptop.add(sample("Hi")))
    hub.receive_from(desk.add(sample("Ho", name="two")))
    before = hub.hosts()
    with connect(hub.settings) as db:
        db.executescript("DELETE FROM machines; DELETE FROM received")
    hub.receive_from(desk.add(sample("New", name="three")))
    hub.receive_from(laptop)
    assert hub.hosts() == before | {"three": before["two"]}


def test_a_received_saved_chat_survives_a_sync_and_can_be_tagged_without_its_file(laptop, hub):
    path = laptop.settings.chats_folder / "notes.json"
    path.parent.mkdir()
    path.write_text('[{"role": "user", "content": "Remember the fee"}]', "utf-8")
    sync(laptop.settings)
    assert hub.receive_from(laptop) == 1
    sync(hub.settings)
    ctx = Context(hub.settings, Viewer("person"))
    annotations.update(ctx, hub.conversations()[0].id, annotations.AnnotationUpdate(add_tags=["money"]))
    assert [info.host for info in hub.conversations(tags=("money",))] == ["laptop"]


def test_history_that_is_passed_on_keeps_its_machine(laptop, desk, hub):
    desk.add(sample("Ho", name="two")).receive_from(laptop.add(sample("Hi")))
    hub.receive_from(desk)
    hub.receive_from(laptop)
    assert hub.hosts() == {"one": "laptop", "two": "desk"}


def test_a_copied_folder_is_not_mistaken_for_another_machine(laptop, desk):
    desk.receive_from(laptop.add(sample("Hi")))
    shutil.copy(laptop.settings.base / "machine-id", desk.settings.base)
    with pytest.raises(ChronicleError, match="delete the file `machine-id`"):
        desk.receive_from(laptop)


def test_clones_of_one_repository_on_two_machines_are_one_project(laptop, desk, hub, home):
    home.write("shop/.git/config", '[remote "origin"]\n\turl = git@example.com:acme/shop.git\n')
    hub.receive_from(laptop.add(sample("Hi", folder=str(home.path / "shop/src"))))
    hub.receive_from(desk.add(sample("Ho", name="two", folder="D:\\store", remote="https://example.com/acme/shop")))
    assert [info.folder.project for info in hub.conversations()] == ["example.com/acme/shop"] * 2


def test_a_conversation_too_large_to_send_does_not_stop_the_others(laptop, hub, monkeypatch):
    monkeypatch.setattr(protocol, "MAX_UNPACKED_BYTES", 5000)
    outbox = Outbox(laptop.add(sample("Hi"), sample("word " * 2000, name="two")).settings)
    for frame in outbox.batches([offer.id for offer in outbox.offers.offers]):
        receive.store(hub.settings, protocol.decode(frame))
    assert list(hub.hosts()) == ["one"]
    assert outbox.too_large == [sample(name="two").id]


def test_a_source_that_the_receiver_does_not_know_is_reported_and_not_requested(laptop, hub):
    offered = Outbox(laptop.add(sample("Hi")).settings).offers
    wanted = receive.choose(hub.settings, replace(offered, offers=[replace(offered.offers[0], source="next-app")]))
    assert (wanted.ids, wanted.unknown_sources) == ([], ["next-app"])
