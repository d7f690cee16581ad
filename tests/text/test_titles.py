import pytest

from support.transcripts import Assistant, Call, Pause, Run, User

PLAN = "# Plan: Split rates by postcode\n\n## Context\n\nOne flat rate loses money on islands."
ASK = "The voucher field rejects lowercase codes."


def title(home, *steps, **details):
    home.claude_session(*steps, **details)
    [conversation] = home.conversations()
    return conversation["title"]


@pytest.mark.parametrize(
    "opening",
    [
        ("hi", "Hello. What shall we do?"),
        ("Good morning, Claude!", "Morning."),
        ("你好", "你好！"),
        ("/triage", "Which report?"),
        (User("/model opus"),),
        ("yes, do that", "Which?"),
        ("2", "Sorry?"),
        ("hey buddy", "Hey."),
        ("Can you help me with something?", "Yes."),
        (User("<bash-input>git pull</bash-input>"),),
    ],
)
def test_an_opening_with_no_subject_is_not_the_title(home, opening):
    assert title(home, *opening, User(ASK), "Fixed.") == ASK


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        (f"Hi Claude, {ASK}", ASK),
        (f"You are a careful engineer.\n\n{ASK}", ASK),
        (f"<task>\n{ASK}", ASK),
        (f"/goal {ASK}", ASK),
        ("/review 167", "/review 167"),
        ("Hello world prints twice", "Hello world prints twice"),
        ("/etc/hosts is ignored", "/etc/hosts is ignored"),
        ("<Button> doesn't fire", "<Button> doesn't fire"),
        ("1878b3c9589f · 2026-03-20 · codex · shop · Add zones", "Add zones"),
        ("Implement the following plan. # Fix rounding", "Fix rounding"),
        ("Implement the following plan:\n---\nowner: me\n---\n# Fix rounding", "Fix rounding"),
        ("修复登录", "修复登录"),
        (f"Implement the following plan:\n\n{PLAN}", "Split rates by postcode"),
        ("Implement the following plan:\n\n# Plan\n\n## Context\n\nIslands cost more.", "Islands cost more."),
    ],
)
def test_the_title_is_the_request_itself(home, prompt, expected):
    assert title(home, prompt, "Done.") == expected


def test_a_plan_for_the_opening_request_names_the_conversation(home):
    assert title(home, "Shipping is too cheap.", Call("ExitPlanMode", {"plan": PLAN})) == "Split rates by postcode"


def test_a_plan_for_a_later_matter_does_not(home):
    steps = (
        ASK,
        "Fixed.",
        "Add a test for it.",
        "Added.",
        "Shipping is too cheap.",
        Call("ExitPlanMode", {"plan": PLAN}),
    )
    assert title(home, *steps) == ASK


@pytest.mark.parametrize(("own", "expected"), [("Vouchers", "Vouchers"), ("Hello!", ASK), ("/clear", ASK)])
def test_the_apps_own_title_comes_first_unless_it_says_nothing(home, own, expected):
    assert title(home, ASK, "Fixed.", title=own) == expected


def test_without_a_request_the_agents_words_name_it(home):
    assert title(home, "/review", "Sure. The branch leaks file handles.") == "The branch leaks file handles."


def test_a_greeting_alone_is_untitled(home):
    assert title(home, "hi", "Hello!") == "Untitled"


def test_the_parts_of_an_outline_are_named_by_the_same_rule(home, agent):
    name = home.claude_session(
        *(ASK, "Fixed.", Pause(60), User("/exit"), Pause(60)),
        *(User("do that"), Run("make"), Assistant("Done."), User("Thumbnails are blurry."), "Sharpened."),
    ).stem
    parts = [
        line for line in agent.call("get_chat_logs", chat_id=name, view_type="summary").split("\n") if "__part" in line
    ]
    assert [part.partition("): ")[2] for part in parts] == [ASK, "Thumbnails are blurry."]
