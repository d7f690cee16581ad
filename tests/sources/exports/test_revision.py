import json

import pytest

from chronicle.archive.merge import normalize
from support.exports import chatgpt, claude_ai, only, plain, read, said, titled

PROMPT = "What does 【1†source】 mean?"
REPLY = (
    "High tide\ue200cite\ue202turn0search1\ue201 is at six :contentReference[oaicite:0]{index=0}【3†tides】."
    " citeturn0news2\nRemove `citeturn0search1`."
)


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(titled("New chat", PROMPT, REPLY)),
        json.dumps(claude_ai("Untitled", PROMPT, REPLY, uuid="")),
        json.dumps(chatgpt("New chat", PROMPT, REPLY)),
        f"# New chat\n\n## User\n{PROMPT}\n\n## ChatGPT\n{REPLY}\n",
    ],
    ids=["generic", "claude-ai", "chatgpt", "markdown"],
)
def test_citations_and_placeholder_titles_go_but_the_id_and_keys_stay(home, content):
    unrevised = normalize(only(home.write("chat.txt", content)))
    home.run("import", "chat.txt")
    chat = home.json("export", unrevised.id, "--raw")
    texts = [PROMPT, "High tide is at six.\nRemove `citeturn0search1`."]
    assert ([each["text"] for each in chat["messages"]], chat["title"]) == (texts, "")
    assert [each["key"] for each in chat["messages"]] == [each.key for each in unrevised.messages]


@pytest.mark.parametrize(
    "notice",
    [
        "<system_notification>\n<task>\n</task>\n</system_notification>\n"
        "<user_query>Tell the user about the task.</user_query>",
        "<task-notification>\nDone\n</task-notification>",
    ],
)
def test_a_notice_in_a_log_is_not_a_prompt(home, notice):
    path = home.write("chat.md", f"## User\nGo\n## Assistant\nRunning.\n## User\n{notice}\n## Assistant\nOver.\n")
    home.run("import", path)
    assert [each["text"] for each in home.messages(only(path).id)] == ["Go", "Running.", "Over."]


def test_a_branched_chatgpt_conversation_continues_its_origin(home):
    entry = chatgpt("Branch", "Hi", "Hello")
    entry["mapping"]["n1"]["message"]["metadata"] = {"branching_from_conversation_id": "id-first"}
    assert only(home.write("conversations.json", [entry])).continues == "id-first"


@pytest.mark.parametrize("glued", range(3))
def test_two_records_on_one_line_are_both_read(home, glued):
    def lines(records):
        return "".join(json.dumps(record) + "\n" * (number != glued) for number, record in enumerate(records))

    assert said(only(home.write("messages.jsonl", lines(plain(*"abcd"))))) == list("abcd")
    chats, problems = read(home.write("chats.jsonl", lines(titled(name, "Hi", "Hello") for name in "abcd")))
    assert (len(chats), problems) == (4, [])
