import gzip

from chronicle import settings
from chronicle.archive import deleting
from chronicle.archive.database import connect
from chronicle.archive.stored import load
from chronicle.saved import scrub
from support.exports import chatgpt, plain
from support.saved import move_in, stored


def files_containing(home, word):
    files = [path for path in home.base.rglob("*") if path.is_file() and "chronicle.db" not in path.name]
    contents = {
        path: gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in files
    }
    return [path.name for path, content in contents.items() if word.encode() in content]


def test_a_removed_conversation_is_in_no_file_export_or_old_cache(home):
    move_in(home)
    with home.agent() as agent:
        agent.call("manage_session_state", action="export_markdown", file_name="Cart_total_bug")
    assert len(files_containing(home, "vexmorin")) == 4
    scrub.remove_conversations(settings.load(), [home.search("vexmorin")[0]["id"]])
    assert files_containing(home, "vexmorin") == files_containing(home, "Cart_total_bug") == []
    assert files_containing(home, "quorbalt") == ["Old_search_outage.json.gz"]


def test_an_old_export_is_deleted_only_if_it_mentions_the_chats_file(home):
    home.write(".chronicle/chats/data.json", plain("about zorbel"))
    brief = home.write(".chronicle/exports/brief.md", "## data.json\nabout zorbel")
    unrelated = home.write(".chronicle/exports/other.md", "Edit metadata.json and src/data.json.")
    scrub.remove_conversations(settings.load(), [home.search("zorbel")[0]["id"]])
    assert (brief.exists(), unrelated.exists()) == (False, True)


def test_messages_are_removed_from_every_kind_of_file_and_the_rest_stays(home):
    move_in(home)
    home.write(".chronicle/chats/all.json", [chatgpt("Fares", "ferry", "orrinvale"), chatgpt("Maps", "harbour")])
    home.write(".chronicle/chats/first.json", {"messages": [{"text": "pendrake"}, {"text": "stays"}], "saved_at": 1e9})
    expected = {}
    for word in ("vexmorin", "quorbalt", "plimvorn", "drenzaku", "orrinvale", "pendrake", "welkarno"):
        chat_id = home.search(word)[0]["id"]
        with connect(settings.load()) as db:
            messages = load(db, chat_id).conversation.messages
            keys = [message.key for message in messages if word in message.text]
            scrub.remove_messages(settings.load(), chat_id, keys)
            deleting.delete_messages(db, chat_id, keys, {})
        assert files_containing(home, word) == []
        expected[chat_id] = [message.text for message in messages if message.is_dialogue and word not in message.text]
    assert stored(home.base / "chats/all.json")[1] == chatgpt("Maps", "harbour")
    for path in home.base.glob("chronicle.db*"):
        path.unlink()
    for chat_id, kept in expected.items():
        assert not kept or [message["text"] for message in home.messages(chat_id)] == kept
