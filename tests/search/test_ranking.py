"""One test for each factor in a conversation's score."""

import os

from chronicle import settings
from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import open_archive
from chronicle.search import ranked, ranking
from support.transcripts import Pause


def add_others(home, count=8):
    for number in range(count):
        home.claude_session(f"tidy module {number}", "It is tidy now.", title="chat")


def first(home, query):
    return home.search(query)[0]["external_id"]


def test_the_users_words_count_for_more_than_the_assistants(home):
    add_others(home)
    asked = home.claude_session("rotate certificates", "all done", title="chat", start="2025-01-01T10:00:00Z")
    home.claude_session("all done", "rotate certificates", title="chat", start="2025-01-02T10:00:00Z")
    assert first(home, "certificates") == asked.stem


def test_covering_the_query_across_passages_beats_repeating_a_part_of_it(home):
    add_others(home, 20)
    whole = home.claude_session("webhook", Pause(60), "noted", Pause(60), "backoff", title="chat")
    home.claude_session("webhook webhook", Pause(60), "noted", Pause(60), "webhook webhook", title="chat")
    home.claude_session("backoff", Pause(60), "noted", Pause(60), "backoff", title="chat")
    assert first(home, "backoff for the webhook") == whole.stem


def test_with_too_many_matches_to_score_the_passage_with_every_word_still_wins(home, monkeypatch):
    for number in range(30):
        words = "alpha beta" if number == 15 else ("alpha gamma", "beta gamma")[number % 2]
        path = home.claude_session(words, title="chat")
        os.utime(path, (number + 1, number + 1))
        if number == 15:
            both = path
    add_others(home, 40)
    home.run("sync")
    monkeypatch.setattr(ranking, "_MAX_TIED_PASSAGES", 4)
    with open_archive(settings.load(), Viewer("person")) as archive:
        assert ranked.search(archive, "alpha beta", limit=1).hits[0].conversation.external_id == both.stem
        assert len(ranked.search(archive, "gamma").hits) == 4
