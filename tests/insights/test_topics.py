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
