from hypothesis import given
from hypothesis import strategies as st

from chronicle.model import Message
from chronicle.saved.overlap import already_stored

LONG = "A message that is too long to recur by chance."
chats = st.lists(st.builds(Message, st.sampled_from(["user", "assistant"]), st.sampled_from(["yes", "ok", LONG])))


def prompts(*texts, time=None):
    return [Message("user", text, time) for text in texts]


@given(chats, chats)
def test_sending_the_same_messages_again_adds_none(earlier, last):
    assert all(already_stored(earlier + last, last))


@given(chats, chats)
def test_sending_a_grown_chat_whole_adds_only_the_new_messages(earlier, growth):
    assert already_stored(earlier, earlier + growth) == [True] * len(earlier) + [False] * len(growth)


def test_a_short_reply_said_again_is_new_unless_its_time_is_the_same():
    stored = prompts("start", "yes", LONG, time=1)
    assert already_stored(stored, prompts("next", "yes", LONG)) == [False, False, True]
    assert already_stored(stored, prompts("yes")) == [False]
    assert already_stored(stored, prompts("yes", time=1)) == [True]
    assert already_stored(stored, prompts(LONG, time=2)) == [False]
