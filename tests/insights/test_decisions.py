import pytest

from support.insights import summary_of
from support.transcripts import Assistant, Call, User

OPTIONS = """Where should the coupon rules live?

1. **In the database** - merchants can edit them.
2. **In a YAML file** (Recommended) - reviewed like code.
"""
REFUSED = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"


def decided(*steps):
    return [(each.message.turn, each.text) for each in summary_of(*steps).decisions]


def decided_in_session(home, *steps):
    home.claude_session(*steps)
    return [each["text"] for each in home.json("insights", "brief", "--project", "*")["decisions"]]


@pytest.mark.parametrize(
    ("prompt", "decision"),
    [
        ("ok, let's go with Postgres", "let's go with Postgres"),
        ("We decided against GraphQL.", "We decided against GraphQL."),
        ("Decision: tabs, not spaces", "tabs, not spaces"),
        ("From now on every route gets a test.", "From now on every route gets a test."),
        ("We chose Kafka because of replay.", "We chose Kafka because of replay."),
        ("Always use pytest fixtures.", "Always use pytest fixtures."),
        ("No, use Postgres.", "use Postgres."),
        ("Let's use a mobile-first layout.", "Let's use a mobile-first layout."),
        ("SQLite it is.", "SQLite it is."),
        ("I'd like integer cents instead of floats", "I'd like integer cents instead of floats"),
    ],
)
def test_a_choice_is_a_decision(prompt, decision):
    assert decided(prompt, "Noted.") == [(1, decision)]


@pytest.mark.parametrize(
    "prompt",
    [
        "Should we go with Postgres?",
        "Maybe we'll use Postgres.",
        "If we decided on Postgres it would cost more.",
        "We haven't decided on a database.",
        "Load the row without checking whose it is.",
        "let's keep going with the refactor",
        "yeah let's push and re-test",
        "let's use that for the coupon table",
        "The login page should not crash when the password is empty.",
        "let's not leave the coupon tests to the very end...",
        "the importer should handle that by itself, not the mailer",
        "Always getting a timeout from the coupon service",
        "I chose a coupon and the cart crashed",
        "don't run the coupon migration yet",
        "The handler builds its query by joining strings, which lets a crafted coupon code read other merchants' rows "
        "and is hard to follow besides, since three branches each add a clause. It should bind parameters instead.",
    ],
)
def test_musings_go_aheads_fragments_and_pasted_reviews_are_not_decisions(prompt):
    assert decided("look at coupons", "Looked.", prompt, "Noted.") == []


def test_what_the_agent_concludes_by_itself_is_not_a_decision():
    reply = "Verdict: APPROVE with minor suggestions\n\nKey design decisions:\n- Tolerates a slow mail server"
    assert decided("review the mailer", reply) == []


def test_a_correction_is_kept_with_its_reason():
    ruling = "I think it's fine to send receipts concurrently, can you revert that? The mail provider queues them."
    assert decided("speed up receipts", "I made the sending serial.", ruling, "Reverted.") == [(3, ruling)]


def test_a_restated_decision_is_kept_in_its_last_version():
    reply = "Decision: Redis for the queue, because sales overload the database."
    assert decided("Let's use Redis for the queue.", reply) == [(2, reply.removeprefix("Decision: "))]


@pytest.mark.parametrize(
    "later",
    [
        ("actually, wait",),
        ("scratch that",),
        ("thanks", "Welcome.", "undo the Redis queue"),
        ("thanks", "Welcome.", "Hmm, Redis is too costly. Use Memcached."),
    ],
)
def test_a_decision_that_is_taken_back_is_left_out(later):
    assert decided("Let's use Redis for the queue.", "Noted.", *later) == []


@pytest.mark.parametrize(
    "later", ["Actually, also add a badge.", "Wait, how long will the tests take?", "Now add an undo button"]
)
def test_a_later_prompt_on_another_matter_takes_nothing_back(later):
    assert decided("Let's use Redis for the queue.", "Noted.", later) == [(1, "Let's use Redis for the queue.")]


@pytest.mark.parametrize("later", ["Let's use Memcached instead.", "Let's use Memcached for caching."])
def test_another_choice_for_the_same_purpose_replaces_the_first(later):
    assert decided("Let's use Redis for caching.", "Noted.", later) == [(3, later)]


def test_a_choice_for_another_purpose_replaces_nothing():
    first, second = "Let's use Postgres for the orders service.", "Let's use Redis for the orders service cache."
    assert decided(first, "Noted.", second) == [(1, first), (3, second)]


def test_a_plan_that_is_reverted_is_no_decision():
    plan = "Implement the following plan:\n\n# Remove the legacy billing tables\n\n1. Drop them"
    assert decided(plan, "Removed.", "Actually revert all of that.") == []


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Local time or UTC?", "UTC."),
        ("Should I store tokens in cookies or in localStorage?", "cookies, they expire"),
        ("Which framework should we use, Next.js or Remix?", "Next.js"),
        ("Which channel should alerts use, push notifications or email?", "push notifications"),
    ],
)
def test_a_terse_answer_is_shown_with_its_question(question, answer):
    assert decided("set it up", question, answer) == [(3, f"{question} → {answer}")]


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (OPTIONS, "2 is a bad idea"),
        (OPTIONS, "1 is too slow, so 2"),
        (OPTIONS, "2, definitely not"),
        ("Should we use JWT or server sessions?", "what is JWT"),
        ("Should we use JWT or server sessions?", "no idea, JWT confuses me"),
    ],
)
def test_a_remark_on_an_option_does_not_pick_it(question, answer):
    assert decided("set it up", question, answer) == []


def test_a_pipe_in_an_options_code_is_kept():
    offer = "How should logs be shown?\n\n| A. Paged | As `git log | less` does |\n| B. Plain | All at once |"
    assert decided("show logs", offer, "A") == [(3, "How should logs be shown? → Paged - As `git log | less` does")]


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Are you on Linux or macOS?", "Linux."),
        ("Want me to rerun the importer, or dig into the parser?", "rerun the importer"),
        ("I found:\n1. A slow coupon query\n2. A leaking mailer socket", "do 2"),
    ],
)
def test_an_answer_about_facts_or_what_to_do_next_is_not_a_decision(question, answer):
    assert decided("it crashes", question, answer) == []


@pytest.mark.parametrize("answer", ["2", "option 2 please", "ok, let's go with 2", "2 is fine"])
def test_a_picked_option_is_spelled_out(answer):
    expected = "Where should the coupon rules live? → In a YAML file - reviewed like code"
    assert decided("add coupons", OPTIONS, answer) == [(3, expected)]


def test_without_a_question_the_options_that_lost_say_what_the_choice_was():
    offer = "### Option A: Polling the carrier\nSimple.\n\n### Option B: Carrier webhooks\nPrompt."
    assert decided("track parcels", offer, "I like B") == [(3, "Chose “Carrier webhooks” over “Polling the carrier”")]


def test_a_list_of_decisions_is_read_item_by_item():
    assert decided("Decisions:\n- Tabs\n- No ORM", "Noted.") == [(1, "Tabs"), (1, "No ORM")]


@pytest.mark.parametrize("answer", ["sounds good", "yes"])
def test_accepted_advice_is_a_decision(answer):
    assert decided("which ids?", "I'd use UUIDv7.", answer) == [(3, "Agreed to: I'd use UUIDv7.")]


def test_an_answer_to_the_question_tool_counts_in_any_language(home):
    question = "Wo sollen die Gutscheine liegen?"
    asked = Call("AskUserQuestion", {"questions": [{"question": question}]}, f'Answered: "{question}"="Datenbank".')
    assert decided_in_session(home, "Gutscheine einbauen", asked) == [f"{question} → Datenbank"]


def test_a_refusal_says_what_was_refused(home):
    edit = {"file_path": "/home/dev/shop/cart.py", "old_string": "a", "new_string": "b"}
    steps = User("tidy up"), Assistant("Editing."), Call("Edit", edit, f"{REFUSED}let's not do this here", True)
    assert decided_in_session(home, *steps) == ["Refused an edit to `cart.py`: “let's not do this here”"]


@pytest.mark.parametrize(
    ("plan", "is_approved", "expected"),
    [
        ("# Coupons\n## Approach\nKeep the rules in one table.", True, ["Coupons: Keep the rules in one table."]),
        ("# Replace floats with cents\n1. Edit cart.py", True, ["Replace floats with cents"]),
        ("# Replace floats with cents\n1. Edit cart.py", False, []),
        ("# Coupons\n## Goal\nAdd coupon codes to the cart.", True, []),
        ("# Fix the cart tests\n1. Edit cart.py", True, []),
    ],
)
def test_a_plan_is_a_decision_if_it_was_approved_and_names_a_choice(home, plan, is_approved, expected):
    result = "User has approved your plan." if is_approved else "The user doesn't want to proceed with this tool use."
    assert (
        decided_in_session(home, "plan it", Call("ExitPlanMode", {"plan": plan}, result, not is_approved)) == expected
    )
