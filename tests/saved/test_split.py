import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chronicle.saved.split import file_stem, split
from support.exports import START, chatgpt, claude_ai, only, plain, said, titled, zipped


def file_names(folder):
    return sorted(path.name for path in folder.iterdir())


def split_outcomes(home, export):
    return [file.outcome for file in split(home.write("export.json", export), home.path / "out")]


def test_each_conversation_is_written_as_the_export_has_it(home, chronicle):
    entries = [chatgpt("Fares: half?", "Half \ud83d?", extra=[1.5]), claude_ai("Tolls", "Two?"), titled("", "Three?")]
    chronicle("split", home.write("export.zip", zipped({"conversations.json": json.dumps(entries)})), "--out", "out")
    written = {path.name: json.loads(path.read_bytes()) for path in (home.path / "out").iterdir()}
    assert written == dict(zip(["Fares_ half_.json", "Tolls.json", "chat_session_2.json"], entries, strict=True))


def test_the_default_folder_is_that_of_the_saved_chats(home, chronicle):
    chronicle("split", home.write("export.json", [chatgpt("Fares", "Why is the ferry late?", "Fog.")]))
    assert file_names(home.base / "chats") == ["Fares.json"]
    assert [(hit["source"], hit["external_id"]) for hit in home.search("ferry")] == [("chatgpt", "id-Fares")]


def test_a_file_that_is_not_an_export_fails_and_leaves_nothing(home):
    done = home.attempt("split", home.write("notes.json", {"milk": 2}), "--out", "out")
    assert done.returncode == 1
    assert "notes.json: no conversation found" in done.stderr
    assert not (home.path / "out").exists()


def test_a_target_that_is_a_file_fails_with_a_remedy(home):
    done = home.attempt("split", home.write("export.json", plain("Hi")), "--out", home.write("taken", "text"))
    assert (done.returncode, "--out" in done.stderr) == (1, True)


def test_a_damaged_conversation_is_reported_and_the_rest_written(home):
    done = home.attempt("split", home.write("export.json", [{"title": "Lost"}, titled("Kept", "Hi")]), "--out", "out")
    assert (done.returncode, "Lost" in done.stderr, file_names(home.path / "out")) == (0, True, ["Kept.json"])


def test_clashes_get_a_suffix_and_a_second_run_adds_no_copies(home):
    home.write("out/Fares.json", "someone else's file")
    export = [chatgpt("fares", "One?"), *(titled("Fares", "Hi", "Hello", topic) for topic in ("Two?", "Three?"))]
    assert split_outcomes(home, export) == ["added"] * 3
    assert split_outcomes(home, export[::-1]) == ["unchanged"] * 3
    assert file_names(home.path / "out") == ["Fares.json", "Fares_2.json", "Fares_3.json", "fares_1.json"]


def test_a_newer_export_updates_a_file_that_was_renamed_and_compressed(home):
    old, new = chatgpt("Fares", "One?"), chatgpt("Fares", "One?", "Yes.")
    path = home.write("out/Mine.json.gz", gzip.compress(json.dumps(old).encode()))
    assert split_outcomes(home, [new]) + split_outcomes(home, [old]) == ["updated", "unchanged"]
    assert (file_names(path.parent), json.loads(gzip.decompress(path.read_bytes()))) == ([path.name], new)


def test_messages_merged_into_a_file_are_never_overwritten(home):
    path = home.write("out/Fares.json", chatgpt("Fares", "One?", messages=plain("My note")))
    assert split_outcomes(home, [chatgpt("Fares", "One?", "Yes.", update_time=START + 99)]) == ["added"]
    assert said(only(path)) == ["One?", "My note"]


def test_an_export_can_be_split_into_its_own_folder(home):
    export = home.write("out/export.json", [titled("A", "One?"), titled("B", "Two?")])
    list(split(export, export.parent))
    assert file_names(export.parent) == ["A.json", "B.json", "export.json"]


def test_markdown_keeps_its_source_and_id(home):
    log = home.write("chat.md", "# Fares\nUser: Hi\nAssistant: Hello")
    [file] = split(log, home.path / "out")
    assert only(file.path) == only(log)


@pytest.mark.parametrize(
    ("title", "stem"),
    [
        ("../../etc/x", "____etc_x"),
        ("con", "_con"),
        ("NUL.txt", "_NUL.txt"),
        (" .hid. ", "hid"),
        ("運" * 99, "運" * 66),
    ],
)
def test_names_are_safe_on_every_system(title, stem):
    assert file_stem(title) == stem


@given(st.text(max_size=300))
def test_any_title_gives_a_short_plain_name(title):
    stem = file_stem(title)
    assert len(f"{stem}_99999.json".encode()) <= 255
    assert stem == stem.strip(". ")
    assert not set(stem) & set('\\/*?:"<>|\0\n')
