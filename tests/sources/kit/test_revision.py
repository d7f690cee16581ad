import random
from copy import deepcopy

import pytest

from chronicle.archive.merge import normalize
from chronicle.model import Conversation, Message
from chronicle.sources.kit.revision import named_values, own_title, revise
from chronicle.sources.kit.tools import ToolCalls

PROMPT = "Fix the fare table\nIt rounds up, " + "again and " * 12 + "again."


@pytest.mark.parametrize("title", ["New Chat", "Fix the fare table", "Fix the fa...", PROMPT[:110], PROMPT[19:]])
def test_a_placeholder_or_a_copy_of_the_prompt_is_not_a_title(title):
    assert own_title(title, [Message("user", PROMPT)]) == ""


@pytest.mark.parametrize("title", ["Fix the fare", "Rounding of fares", "New chat widget"])
def test_a_title_that_someone_wrote_is_kept(title):
    assert own_title(title, [Message("user", PROMPT)]) == title


def test_the_pass_gives_the_keys_that_the_archive_would():
    pick = random.Random(1).choice
    for _ in range(100):
        messages = [
            Message(pick(["user", "assistant"]), pick(["a", "b【1†x】"]), key=pick(["", "k"])) for _ in range(8)
        ]
        chat = Conversation(source="cursor", external_id="1", messages=messages)
        expected = [message.key for message in normalize(deepcopy(chat)).messages]
        revise(chat, lambda message, _: [message])
        assert [message.key for message in normalize(chat).messages] == expected


def test_arguments_can_be_read_back_from_a_calls_text():
    generator = random.Random(2)
    for _ in range(100):
        values = ["".join(generator.choices(["a", ": ", "\n", "é", "-"], k=6)).join("xy") for _ in range(3)]
        text = ToolCalls().call("ask", {"question": values[0], "options": values[1:]}).text
        assert [value for _, value in named_values(text, "question|options")] == values
