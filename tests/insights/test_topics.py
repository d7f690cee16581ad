import pytest

CHORES = ["Address the review comments", "Rebase onto the parent branch", "Fix lint for SHOP-12", "Plan for SHOP-13"]


@pytest.fixture
def history(home):
    """Every conversation is about the shop. Three are about coupons, and two about gift cards."""
    titles = [
        *(f"Shop: {chore}" for chore in CHORES * 2),
        *("Shop coupon stacking", "Expire old coupons", "Shop gift-card balance", "Refund to a gift-card"),
    ]
    for title in titles:
        home.claude_session(f"{title}, please", f"In the shop, I worked on this: {title}", title=title)
    home.claude_session("carry on", "The coupon table has a new column.", title="Resumed", branch="ana/coupon-limits")
    padding = [text for n in range(6) for text in (f"step {n} of the mailer " * 50, "Mailer updated. " * 60)]
    home.claude_session('The shop mailer fails on "your coupon"', "I see.", *padding, title="Mailer crash")
    return home


def test_topics_are_subjects_and_not_common_words_routine_or_pieces_of_names(history):
    topics = history.json("insights", "topics")["topics"]
    assert [(each["name"], len(each["ids"])) for each in topics] == [("coupon", 3), ("gift card", 2)]


def test_the_filter_selects_conversations_about_the_topic_and_not_those_that_quote_it(history):
    titles = {each["title"] for each in history.conversations("--topic", "coupons")}
    assert titles == {"Shop coupon stacking", "Expire old coupons", "Resumed"}


def test_a_conversation_that_keeps_returning_to_a_word_is_about_it_whatever_its_title(home):
    steps = [text for n in range(3) for text in (f"more jitter {n} " * 60, "Jitter added. " * 60)]
    home.claude_session(*steps, title="Tuesday")
    assert [each["title"] for each in home.conversations("--topic", "jitter")] == ["Tuesday"]


def topics_of(home, *titles):
    for title in titles:
        home.claude_session(title, f"Noted: {title}", title=title)
    return {each["name"].lower(): len(each["ids"]) for each in home.json("insights", "topics")["topics"]}


def test_the_main_subject_of_a_small_history_may_be_in_over_half_of_it(home):
    titles = (f"{'Stripe' if number < 8 else 'Celery'} question {number}" for number in range(14))
    assert topics_of(home, *titles) == {"stripe": 8, "celery": 6}


def test_function_words_of_other_languages_are_no_topics(home):
    titles = "Warum ist die Datenbank nicht da", "Kannst du die Datenbank bitte nicht leeren"
    assert topics_of(home, *titles) == {"datenbank": 2}


def test_a_lone_conversation_is_named_by_its_noun_and_not_its_verb(home):
    titles = "Trip to Lisbon", "Resolving team conflicts", "Repair the invoice export"
    assert set(topics_of(home, *titles)) == {"lisbon", "team conflicts", "invoice export"}


def test_a_word_that_many_use_in_passing_is_a_topic_if_titles_have_it_and_few_are_about_it(home):
    for _ in range(40):
        home.claude_session("go", "The webhook ran.", *["on " * 600, "Fine."] * 2, title="Fix")
    titles = "Sign the webhook", "Webhook retries", "Drop a webhook", "Webhook crash"
    assert topics_of(home, *titles) == {"webhook": 4}
