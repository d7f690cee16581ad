"""What a reply holds: the passage that answers, or a warning that there may be none."""

from unittest.mock import patch

import pytest

from chronicle.archive import blocks, index, shortlist
from support.saved import make_private
from support.transcripts import Assistant, Call, Run, User

FILLER = "\n\n".join(f"Paragraph {number} is about the logo. " + "It is blue and round. " * 20 for number in range(12))
ANSWER = "The sender got no reply within ten seconds, so it sent again.\n\nEach delivery now has an idempotency key."


@pytest.fixture
def others(history):
    for subject in ("logo", "linter", "release", "search page", "invoice export", "login form"):
        history.add(f"Please fix the {subject}", f"I fixed the {subject}, and the build passes.")


def test_the_reply_has_the_whole_answer_although_it_lacks_the_questions_words(history, others, agent):
    question = "Why do webhooks arrive twice?"
    history.add("Draw a logo", FILLER, question, "Let me look at the webhooks:", Run("ls"), Assistant(ANSWER))
    reply = agent.call("search_history", query="why did webhooks arrive twice")
    assert "[5] A: " + ANSWER.replace("\n\n", "\n    ") + "\n" in reply
    assert "Let me look" not in reply
    assert "Paragraph" not in reply
    [asked, answered] = agent.search("why did webhooks arrive twice")[0]["passages"]
    assert (asked["snippet"], answered["message"]) == (question, 5)


def test_a_short_answer_to_the_matching_prompt_is_shown(history, agent):
    history.add("Which port should the quillomar listen on, in staging and in production? " * 4, "7421")
    assert "A: 7421" in agent.call("search_history", query="what did I ask about the quillomar port")


def test_a_question_about_what_the_user_said_keeps_the_users_words_when_room_is_short(history, agent):
    steps = [(User(f"Step {number}"), Assistant(f"Deploy token {number}. " + "Set up. " * 70)) for number in range(9)]
    history.add(*(each for step in steps for each in step), User("Not a deploy token of my own."), Assistant("Fine."))
    assert "token of my own" in agent.call("search_history", query="What did I say about the deploy token?")
    assert "token of my own" not in agent.call("search_history", query="deploy token")


@pytest.mark.parametrize(
    "step",
    [
        Call("ExitPlanMode", {"plan": "Shard the ledger by tenant."}),
        Call("Write", {"file_path": "/home/dev/shop/docs/plan.md", "content": "Shard the ledger by tenant."}),
        Run("git add -A && git commit -m 'Tidy' -m '" + "w" * 400 + "\n\nShard the ledger by tenant.'"),
        Call("mcp__tracker__create_issue", {"description": "Shard the ledger by tenant."}),
        Call("Task", {"prompt": "Look around"}, "Shard the ledger by tenant."),
    ],
)
def test_prose_written_through_a_tool_outranks_a_passing_mention(history, others, agent, step):
    written = history.add("Go on", step, "Done.")
    history.add("What is a tenant?", "A customer.")
    assert agent.search("how was the ledger sharded by tenant")[0]["id"] == written
    assert "Shard the ledger by tenant." in agent.call("search_history", query="ledger sharded by tenant")
    assert "Shard the ledger by tenant." in agent.call("get_chat_logs", chat_id=written, query="ledger sharded")


@pytest.mark.parametrize(
    "query", ["How did we publish the release as a Nix flake?", "encrypt the invoice with rotating keys"]
)
def test_what_was_never_discussed_gets_a_short_reply_that_says_so_first(history, others, agent, query):
    history.add("Tell me about the release invoice", FILLER)
    reply = agent.call("search_history", query=query)
    assert reply.startswith("Weak match")
    assert len(reply) < 1500
    assert agent.json("search_history", query=query, format="json")["weak"] is True
    assert history.home.run("search", query).startswith("Weak match")


@pytest.mark.parametrize(
    "query", ["linter", "how did we fix the invoice export?", "the login form in March", "loginForm"]
)
def test_a_hit_with_the_whole_subject_is_not_weak(history, others, query):
    assert history.home.json("search", query)["weak"] is False


def test_a_thread_is_one_hit_unless_its_members_answer_differently(history, others):
    plan = "# Retries\n\nCap the webhook retries at five, and back off between them. " + "Keep it simple. " * 12
    planned = history.add("Plan it", Call("ExitPlanMode", {"plan": plan}))
    built = history.add(f"Implement the following plan:\n\n{plan}", "Built.", "Why jitter?", "Jitter spreads the load.")
    [hit] = history.home.search("cap webhook retries")
    assert {hit["id"], *hit["also_in"]} == {planned, built}

    history.add(f"Implement the following plan:\n\n{plan}", "Ok.", "Is jitter enough?", "Jitter needs a fixed seed.")
    first, second = history.home.search("jitter")
    assert first["thread"] == second["thread"]


@pytest.mark.parametrize("where", [0, 3, 6])
def test_reading_by_query_gives_the_best_message_whole(history, agent, where):
    paragraphs = [f"Note {number}. " + "Nothing of interest here. " * 15 for number in range(7)]
    paragraphs[where] = "The quillomar has a port."
    name = history.add("Draw a logo", FILLER, "Tell me", "\n\n".join([*paragraphs, "It is 7421."]))
    reply = agent.call("get_chat_logs", chat_id=name, query="quillomar port")
    assert all(each.strip() in reply for each in (*paragraphs, "It is 7421."))


def test_reading_by_query_keeps_what_follows_the_match_in_a_huge_message(history, agent):
    middle = "Which port does the quillomar use? " + "Let us see. " * 45 + "\n\nIt is 7421."
    name = history.add("Tell me", "\n\n".join([FILLER, middle, FILLER.replace("logo", "icon")]))
    reply = agent.call("get_chat_logs", chat_id=name, query="quillomar port")
    assert "It is 7421." in reply
    assert len(reply.encode()) <= 8192


@pytest.mark.parametrize(
    ("arguments", "numbers"),
    [
        ({"query": "quillomar"}, [20, 21, 22]),
        ({"query": "zanthic"}, [61, "61.2", 62]),
        ({"query": "quillomar", "start_msg": 30}, []),
    ],
)
def test_a_query_reads_only_the_likely_parts_of_a_very_long_conversation(
    home, history, agent, monkeypatch, arguments, numbers
):
    monkeypatch.setattr(blocks, "BLOCK_CHARS", 200)
    monkeypatch.setattr(shortlist, "MAX_BLOCKS", 2)
    steps = [step for number in range(50) for step in (f"Question {number}", Run("make", "built"), "Done.")]
    steps[30], steps[91] = "What is a quillomar?", Run("make", "zanthic")
    name = history.add(*steps)
    home.run("sync")
    with patch.object(index, "read_block", wraps=index.read_block) as read_block:
        messages = agent.json("get_chat_logs", chat_id=name, format="json", **arguments)["messages"]
    assert [each["number"] for each in messages][:3] == numbers
    assert bool(numbers) <= read_block.call_count < 10


def test_reading_by_query_leaves_code_as_it_is(history, agent):
    manifest = "The quillomar:\n```yaml\na: 1\n\n---\n|---|\nb: 2\n```"
    name = history.add("Show it", manifest)
    assert manifest in agent.call("get_chat_logs", chat_id=name, query="quillomar")


def test_a_short_message_limit_keeps_the_matching_sentence(history, agent):
    name = history.add("Tell me", "A long introduction. " * 16 + "The pool timeout is 42 seconds.")
    assert "42 seconds" in agent.call("get_chat_logs", chat_id=name, query="pool seconds", max_msg_len=200)


def test_whether_a_match_is_weak_says_nothing_of_private_history(history, agent):
    for number in range(25):
        history.add(f"Zanzibar {number}", "Ok", folder="/home/dev/diary")
    history.add("Pick a queue", "We'll use Redis.")
    make_private(history.home, folders=["/home/dev/diary"])
    hidden, absent = (
        agent.json("search_history", query=f"redis queue {word}", format="json") for word in ("zanzibar", "mombasa")
    )
    assert (hidden["weak"], hidden["hits"]) == (True, absent["hits"])


def test_sorting_by_date_leaves_out_poor_matches(history, others):
    older = history.add("Webhook retries need backoff", "Added backoff to the webhook retries.")
    newer = history.add("Tune the backoff of webhook retries", "Tuned.")
    history.add("Fix the page", "I fixed the broken badge, the footer, the header and a link to the webhook guide.")
    assert [hit["id"] for hit in history.home.search("webhook retries backoff", "--sort", "newest")] == [newer, older]
