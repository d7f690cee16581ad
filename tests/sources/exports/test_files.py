import gzip
import json
from pathlib import Path

import pytest

from chronicle import limits
from chronicle.errors import UnreadableError
from chronicle.sources.exports import is_companion
from chronicle.sources.kit import jsonl
from support.exports import START, chatgpt, claude_ai, only, plain, read, said, titled, zipped

TEXTS = ("Which café has the “best” crème?", "The one by the pier.")
SAMPLES = {
    "chatgpt": json.dumps([chatgpt("Lunch", *TEXTS)], indent=1, ensure_ascii=False),
    "claude-ai": json.dumps([claude_ai("Lunch", *TEXTS)], indent=1, ensure_ascii=False),
    "jsonl": "".join(json.dumps(message, ensure_ascii=False) + "\n" for message in plain(*TEXTS)),
    "markdown": "# Lunch\n\n## User\n\n{}\n\n## Assistant\n\n{}\n".format(*TEXTS),
    "aider": "# aider chat started at 2026-03-20 10:00:00\n\n#### {}  \n\n{}\n".format(*TEXTS),
}
SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be without a mark": lambda text: text.encode("utf-16-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n\n" + text.replace("\n", "\n\n"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "zip": lambda text: zipped({"logs/chat.txt": text, "logs/notes.txt": "Buy milk."}),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize("text", SAMPLES.values(), ids=SAMPLES)
def test_a_file_reads_the_same_however_it_was_saved_or_named(home, text, save):
    original = only(home.write("chat.json", text))
    assert said(original) == list(TEXTS)
    assert only(home.write("COPY.TXT", save(text))) == original


def upper_case(value):
    if isinstance(value, dict):
        return {
            key.upper(): member.title() if key in ("role", "sender") else upper_case(member)
            for key, member in value.items()
        }
    return list(map(upper_case, value)) if isinstance(value, list) else value


@pytest.mark.parametrize("build", [chatgpt, claude_ai, titled])
def test_the_letter_case_of_keys_and_roles_is_ignored(home, build):
    entry = build("Lunch", *TEXTS)
    assert only(home.write("loud.json", upper_case(entry))) == only(home.write("calm.json", entry))


@pytest.mark.parametrize("around", ["// from the console\n{}", "# Lunch [draft\n\n{}", "```json\n{}\n```\n"])
def test_json_may_stand_below_a_comment_or_in_a_fence(home, around):
    assert said(only(home.write("chat.json", around.format(SAMPLES["chatgpt"])))) == list(TEXTS)


def test_shards_are_found_in_a_zip_inside_a_zip_and_uploads_are_left_alone(home):
    upload = json.dumps(plain("an upload", "that looks like a chat"))
    shards = {f"conversations-00{n}.json": json.dumps([chatgpt(f"Shard {n}", *TEXTS)]) for n in range(2)}
    outer = {
        "report.html": "<p>Your data</p>",
        "Activity/Conversations__1-chatgpt-0001.zip": zipped({**shards, "sample.json": upload}),
        "Activity/Files__1-chatgpt-0001.zip": zipped({"sample.json": upload}),
    }
    conversations, problems = read(home.write("export.zip", zipped(outer)))
    assert ([conversation.title for conversation in conversations], problems) == (["Shard 0", "Shard 1"], [])


def test_a_wrapper_larger_than_memory_is_streamed(home, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", limits.MB)
    entries = [chatgpt(f"Chat {n}", "why? " * 20_000, "because") for n in range(40)]
    wrapper = {"account": {"plan": "free"}, "conversations": entries, "totals": {"chats": 40}}
    conversations, problems = read(home.write("export.json", wrapper))
    assert (len(conversations), problems) == (40, [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        ("[]", "Chronicle reads ChatGPT and Claude.ai exports"),
        ("# Shopping\n\n- milk\n", "Chronicle reads ChatGPT"),
        ({"name": "shop", "version": "1.0.0"}, "has no messages"),
        ([{"author": "Shop", "text": "Open today"}], "no message has a role"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x10", "it is not text"),
        ({"data_files": [{"export_url": "https://example.com/1"}]}, "Download the conversations zips"),
        (zipped({"conversations.json": "[]"})[:-30], "damaged or incomplete"),
        (zipped({"a.zip": zipped({"b.zip": zipped({"c.txt": "deep"})})}), "limit of 2"),
        ("[" * 100_000, "limit of 200 levels"),
        ('{"a":' * 100_000, "limit of 200 levels"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "",
)
def test_a_file_that_is_not_a_history_is_refused_with_the_cause(home, content, cause):
    with pytest.raises(UnreadableError, match=cause):
        read(home.write("conversations.json", content))


def test_a_missing_file_is_refused(home):
    with pytest.raises(UnreadableError, match="can't be opened"):
        read(home.path / "gone.json")


def test_json_as_deep_as_the_limit_is_read(home):
    nested = "[" * (limits.JSON_DEPTH - 2) + '"down here"' + "]" * (limits.JSON_DEPTH - 2)
    assert said(only(home.write("deep.json", f'[{{"role": "user", "content": {nested}}}]'))) == ["down here"]


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped({"conversations.json": data})])
def test_a_file_that_unpacks_too_far_is_refused_with_the_limit(home, monkeypatch, pack):
    monkeypatch.setattr(limits, "EXPANSION_FLOOR_BYTES", limits.MB)
    with pytest.raises(UnreadableError, match="500 times its size"):
        read(home.write("bomb", pack(b"[" + b" " * 8 * limits.MB)))


def test_a_line_past_the_limit_costs_only_itself(home, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", limits.MB)
    messages = plain("before", "x" * 4 * limits.MB, "after")
    path = home.write("log.jsonl", "".join(json.dumps(message) + "\n" for message in messages))
    [conversation], [problem] = read(path)
    assert said(conversation) == ["before", "after"]
    assert problem == f"line 2: {limits.RECORD_TOO_LARGE}"

    before, refused, after = jsonl.read_records(path, jsonl.OBJECTS)
    assert (before, refused.reason, after) == (messages[0], problem, messages[2])


def test_text_past_the_limit_is_refused_with_the_limit(home, monkeypatch):
    monkeypatch.setattr(limits, "WHOLE_FILE_BYTES", 2 * limits.MB)
    with pytest.raises(UnreadableError, match="for a file that is read whole"):
        read(home.write("chat.md", "User: hello\n" * 400_000))


def with_dates(*dates):
    return [message | {"timestamp": date} for message, date in zip(plain(*TEXTS), dates, strict=False)]


def test_an_ambiguous_date_is_left_out_and_named(home):
    [conversation], [problem] = read(home.write("chat.json", with_dates("01/02/2024 10:00")))
    assert conversation.messages[0].time is None
    assert "'01/02/2024 10:00' could have the day or the month first" in problem


def test_another_date_of_the_file_settles_an_ambiguous_one(home):
    first, second = only(home.write("chat.json", with_dates("01/03/2026 10:00 UTC", "20/03/2026 10:00 UTC"))).messages
    assert (first.time, second.time) == (START - 19 * 86400, START)


def test_only_the_side_files_of_an_export_are_companions():
    assert all(is_companion(Path(name)) for name in ("user.json", "x/Chat.HTML", "dalle/a.webp", ".DS_Store"))
    assert not any(is_companion(Path(name)) for name in ("conversations-001.json", "chat.md", "my-user.json"))
