import gzip
import json
import shutil

from support.exports import chatgpt, claude_ai, plain, titled
from support.saved import move_in

SAVED_AT = {"saved_at": "2026-03-20T10:00:00Z"}


def test_every_chat_of_a_1_6_2_home_is_found_by_its_word_name_and_label(home):
    move_in(home)
    before = {path: path.read_bytes() for path in home.base.rglob("*") if path.is_file()}
    assert home.json("sync") == {"added": 11, "updated": 0, "unchanged": 0, "problems": []}
    with home.agent() as agent:
        for name, client, word, source, count in [
            ("Cart_total_bug.json", "default", "vexmorin", "saved", 3),
            ("Old_search_outage.json.gz", "default", "quorbalt", "saved", 4),
            ("Release_checklist", "default", "tolvenix", "saved", 2),
            ("cursor_checkout-retry.json", "cursor", "murzafel", "saved", 2),
            ("Tax rounding_ cents or floats_.json", "chatgpt", "plimvorn", "chatgpt", 4),
            ("chat_session_0.json", "claude", "drenzaku", "claude-ai", 2),
            ("Stand-up.json", "work", "jantrovic", "saved", 4),
            ("Coupon stacking.json", "default", "skarvello", "chatgpt", 4),
        ]:
            chat = agent.json("get_chat_logs", chat_id=name, client=client, view_type="metadata")
            assert (chat["source"], chat["message_count"]) == (source, count)
            assert [hit["id"] for hit in agent.search(word, client=client)] == [chat["id"]]
    [receipt] = home.search("welkarno")
    assert (receipt["external_id"], receipt["scripted"]) == ("receipt:refunds-1", True)
    assert all(path.read_bytes() == content for path, content in before.items())


def test_the_odd_files_that_1_6_2_left_are_read_whole(home):
    files = {
        "plain.json.gz": json.dumps(titled("plain", "aldermoor") | SAVED_AT).encode(),
        "packed.json": gzip.compress(json.dumps(titled("packed", "brackwater") | SAVED_AT).encode()),
        "nested.json": {"title": "export", "messages": [chatgpt("One", "corrowin"), claude_ai("Two", "dunmarrow")]}
        | SAVED_AT,
        "merged.json": chatgpt("Three", "eskerly")
        | {"messages": plain("fennelow"), "merged_at": "2026-04-01T00:00:00Z"},
        "notepad.json": json.dumps(titled("notepad", "garrowick") | SAVED_AT).encode("utf-16"),
        "handoff_notes.json": titled("handoff notes", "hollowby \ud83d") | SAVED_AT,
    }
    for name, content in files.items():
        home.write(f".chronicle/chats/{name}", content)
    home.write(".chronicle/chats/.tmp_chronicle_1.json", titled("half written", "ivelmar") | SAVED_AT)
    home.write(".chronicle/state.json", {"some": "other file"})
    assert home.json("sync") == {"added": 7, "updated": 0, "unchanged": 0, "problems": []}
    assert len(home.search("aldermoor brackwater corrowin dunmarrow fennelow garrowick hollowby ivelmar")) == 7
    assert [message["text"] for message in home.messages("merged.json")] == ["eskerly", "fennelow"]
    assert not any(conversation["scripted"] for conversation in home.conversations())


def test_a_chat_is_dated_by_its_messages_or_else_by_when_it_was_saved(home):
    home.write(".chronicle/chats/a.json", titled("a", "hello") | SAVED_AT)
    home.write(".chronicle/chats/b.json", {"messages": [{"text": "old", "timestamp": 1_700_000_000}]} | SAVED_AT)
    assert [conversation["ended"][:10] for conversation in home.conversations()] == ["2026-03-20", "2023-11-14"]


def test_importing_a_copy_of_the_base_folder_adds_nothing(home):
    move_in(home)
    shutil.copytree(home.base, home.path / "backup")
    home.run("sync")
    assert home.json("import", "backup/chats", "backup/team")["added"] == 0


def test_receipts_that_share_an_id_stay_apart(home):
    for number, extra in enumerate([{}, {"external_id": "receipt:r1:2"}]):
        receipt = {
            "receipt_id": "r1",
            "project": f"/work/{number}",
            "messages": [{"role": "assistant", "text": "open"}],
        }
        home.write(f".chronicle/chats/handoff_{number}_0123abcd.json", receipt | extra)
    found = {conversation["external_id"]: conversation["project"] for conversation in home.conversations()}
    assert found == {"receipt:r1": "/work/0", "receipt:r1:2": "/work/1"}
