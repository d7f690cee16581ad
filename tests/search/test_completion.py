import pytest

from chronicle import settings
from chronicle.archive.filters import Filters
from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import open_archive
from chronicle.search.spelling import complete_last_word
from support.home import Home
from support.transcripts import Run


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home"))
    home.claude_session("Our organization sends webhooks. password=swordfish99", Run("make", "orga done"), "The web.")
    home.run("sync")
    with open_archive(settings.load(home.base), Viewer("person")) as opened:
        yield opened


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("why Webho", "why webhooks"), ("organiza", "organization"), ("org", "organization")],
)
def test_an_unfinished_last_word_is_completed(archive, typed, meant):
    assert complete_last_word(archive, typed, Filters()) == meant


@pytest.mark.parametrize("typed", ["web", "orga", "webho ", '"webho"', "we", "zebra", "swordf", ""])
def test_a_known_word_an_ended_word_or_the_start_of_a_secret_is_not_completed(archive, typed):
    assert complete_last_word(archive, typed, Filters()) == typed


@pytest.mark.parametrize("use", ["Unpack the tar file", Run("make", "tar: not found")])
def test_a_rare_word_is_never_replaced_by_a_common_one_that_starts_with_it(home, use):
    home.claude_session("Install it", use, "Yes.")
    for number in range(20):
        home.claude_session(f"Look at it, number {number}", "It has a new target.")
    home.run("sync")
    with open_archive(settings.load(home.base), Viewer("person")) as opened:
        assert complete_last_word(opened, "new tar", Filters()) == "new tar"
        assert complete_last_word(opened, "new tar", Filters(), extend_rare=True) == "new tar target"
