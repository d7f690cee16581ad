"""The picker, in a real pseudo-terminal."""

import re
from contextlib import contextmanager

import pytest

pytest.importorskip("pexpect", reason="Windows has no pseudo-terminals")

from chronicle.files import file_lock
from support.apps import FakeApp
from support.terminal import CLEAR_LINE, DOWN, ENTER, Terminal
from support.transcripts import Run

pytestmark = pytest.mark.process(commands=[])

ESC, CTRL_C = "\x1b", "\x03"
KEY = "ghp_" + "x7Kq9Lm2Np4Rs6Tv8Wy0Za1Bc3De5Fg7Hj9K"
FILLER = "\n".join(f"Step {number} went well." for number in range(60))


@pytest.fixture
def claude(home):
    return FakeApp(home, "claude")


@pytest.fixture
def sessions(home):
    """One old conversation in `shop`, and two newer ones in `blog`."""
    shop, blog = home.path / "shop", home.path / "blog"
    shop.mkdir()
    blog.mkdir()
    answer = f"{FILLER}\nThe webhooks repeat for lack of a key.\n{FILLER}\nThat is all for today."
    return [
        home.claude_session("Why are orders doubled?", answer, folder=shop, start="2026-03-01T10:00:00Z").stem,
        home.claude_session(
            "Sign the webhooks", "Webhooks are signed.", folder=blog, start="2026-03-03T10:00:00Z"
        ).stem,
        home.claude_session("Resize the photos", "Thumbnails now.", folder=blog, start="2026-03-02T10:00:00Z").stem,
    ]


@contextmanager
def picker(home, app=None, env=None, **size):
    cwd = next(home.path.glob("shop"), None)
    with Terminal(home, "resume", cwd=cwd, env=(app.env if app else {}) | (env or {}), **{"rows": 20} | size) as opened:
        opened.wait_for("Search:")
        yield opened


def titles(terminal):
    return [line[2:].split("  ")[0] for line in terminal.text.split("──")[0].splitlines()[1:] if line]


def underlined(terminal):
    rows = terminal.screen.buffer.values()
    return "".join(cell.data for row in rows for _, cell in sorted(row.items()) if cell.underscore)


def test_this_projects_conversations_come_first_with_where_they_stopped(home, sessions):
    with picker(home) as terminal:
        terminal.wait_for("That is all for today.")
        assert titles(terminal) == ["Why are orders doubled?", "Sign the webhooks", "Resize the photos"]


def test_a_half_typed_word_finds_the_passage_and_marks_it(home, sessions):
    with picker(home) as terminal:
        terminal.press("webho")
        terminal.wait_for("The webhooks repeat for lack of a key.")
        assert titles(terminal) == ["Why are orders doubled?", "Sign the webhooks"]
        assert underlined(terminal) == "webhooks" * 2


def test_a_rare_word_is_found_before_the_common_word_that_starts_with_it(home):
    home.claude_session("Install it", "Unpack the tar file.")
    for number in range(20):
        home.claude_session(f"Build number {number}", "It has a new target.")
    with picker(home) as terminal:
        terminal.press("tar")
        terminal.wait_for("Unpack the tar file.")
        assert (titles(terminal)[0], terminal.shows("21 conversations")) == ("Install it", True)


def test_pasted_lines_become_one_query_and_open_nothing(home, sessions, claude):
    with picker(home, claude) as terminal:
        terminal.press("\x1b[200~webhooks\r\n\tsigned\n\x1b[201~")
        terminal.wait_for("2 conversations")
        assert terminal.text.splitlines()[0] == "Search: webhooks signed"
    assert claude.started is None


def test_the_end_of_a_long_query_stays_in_view(home, sessions):
    with picker(home, columns=40) as terminal:
        terminal.press("photos " * 4, "thumbnails")
        terminal.wait_for("1 conversation ·")
        assert terminal.text.splitlines()[0].endswith("photos photos thumbnails")


def test_it_says_when_history_may_be_missing(home, sessions):
    home.run("sync")
    home.claude_session("One more", "Done.")
    with file_lock(home.base / "locks/sync"), picker(home) as terminal:
        assert "still indexing" in terminal.text.splitlines()[-1]


def test_a_better_match_in_another_project_comes_first(home, sessions):
    with picker(home) as terminal:
        terminal.press("signed webhooks")
        terminal.wait_for("2 conversations")
        assert titles(terminal) == ["Sign the webhooks", "Why are orders doubled?"]


@pytest.mark.parametrize(
    ("keys", "chosen"),
    [("", 0), (DOWN * 9, 2), ("thumbn", 2), ("ph", 2), (f"orders{CLEAR_LINE}signed", 1), (f"webhooks{DOWN}", 1)],
)
def test_enter_right_after_other_keys_reopens_what_they_chose_in_its_folder(home, sessions, claude, keys, chosen):
    with picker(home, claude) as terminal:
        terminal.press(keys, ENTER)
        assert terminal.finish() == 0
    assert claude.started["arguments"] == ["--resume", sessions[chosen]]
    assert claude.started["folder"] == str(home.path / ("blog" if chosen else "shop"))


def test_enter_restores_a_transcript_that_the_app_deleted(home, sessions, claude):
    home.run("sync")
    [transcript] = home.path.glob(f".claude/projects/*/{sessions[0]}.jsonl")
    transcript.unlink()
    with picker(home, claude) as terminal:
        terminal.press(ENTER)
        assert terminal.finish() == 0
    assert "Why are orders doubled?" in transcript.read_text()
    assert claude.started["arguments"] == ["--resume", sessions[0]]


def test_if_its_folder_is_gone_it_reopens_here_and_says_so(home, sessions, claude):
    (home.path / "blog").rmdir()
    with picker(home, claude) as terminal:
        terminal.press("thumbnails", ENTER)
        assert terminal.finish() == 0
        assert terminal.shows(f"{home.path / 'blog'}, is not here")
    assert (claude.started["arguments"][1], claude.started["folder"]) == (sessions[2], str(home.path / "shop"))


def test_a_conversation_that_no_app_can_reopen_gives_its_digest(home):
    home.run("import", home.write("chat.md", "User: Why is the sky blue?\n\nAssistant: Rayleigh scattering.\n"))
    with picker(home, rows=40) as terminal:
        terminal.press(ENTER)
        assert terminal.finish() == 1
        assert terminal.shows("give this digest to any agent")
        assert "Rayleigh" in terminal.written.partition("\x1b[?1049l")[2]


def test_the_demo_writes_into_no_apps_folder(home, claude):
    with Terminal(home, "--demo", "resume", env=claude.env) as terminal:
        terminal.answer("Search:", ENTER)
        terminal.finish()
        assert terminal.shows("digest")
    assert not {".claude", ".codex"} & {path.name for path in home.path.iterdir()}


def test_enter_without_a_match_opens_nothing_and_typing_goes_on(home, sessions, claude):
    with picker(home, claude) as terminal:
        terminal.press("zebra", ENTER)
        terminal.answer("No conversation matches.", CLEAR_LINE)
        terminal.wait_for("3 conversations")
    assert claude.started is None


@pytest.mark.parametrize("key", [ESC, CTRL_C])
def test_leaving_restores_the_terminal_and_opens_nothing(home, sessions, claude, key):
    with picker(home, claude) as terminal:
        terminal.press("web", key)
        assert terminal.finish() == 0
        assert re.findall(r"\x1b\[\?1049([hl])", terminal.written) == ["h", "l"]  # The alternate screen.
        assert not terminal.screen.cursor.hidden
        assert "Traceback" not in terminal.written
    assert claude.started is None


def test_wide_characters_keep_the_columns_in_line_at_any_size(home):
    home.claude_session("数据库迁移失败了" * 9, "迁移已修复。" * 40)
    home.claude_session("Plain title", "Done.", start="2026-03-19T10:00:00Z")
    with picker(home) as terminal:
        for rows, columns in [(20, 120), (12, 61), (5, 14), (20, 80)]:
            terminal.resize(rows, columns)
            terminal.wait_for("2 conv")
            cells = [[terminal.screen.buffer[row][column].data for column in range(columns)] for row in (1, 2)]
            assert columns < 50 or cells[0].index("2") == cells[1].index("2")
        assert terminal.shows("迁移已修复。" * 40)


def test_history_is_masked_and_cannot_control_the_terminal(home):
    attack = "\x1b]0;owned\x07\x1b[2J\x9b2J"
    home.claude_session(f"Use {KEY} {attack}", Run("env", f"walrus {KEY} {attack}"), f"Done {attack}", branch=attack)
    with picker(home) as terminal:
        terminal.answer("Done", "walrus")
        terminal.wait_for("walrus [REDACTED]")
        assert not re.search(rf"{KEY[4:12]}|\x1b\]|\x9b|\x07", terminal.written)


def test_without_colour_the_selection_and_the_match_still_show(home, sessions):
    with picker(home, env={"NO_COLOR": "1"}) as terminal:
        terminal.press("thumbnails")
        terminal.wait_for("1 conversation ·")
        terminal.wait_for("Thumbnails now.")
        assert (underlined(terminal), terminal.screen.buffer[1][0].reverse) == ("Thumbnails", True)
        assert {cell.fg for row in terminal.screen.buffer.values() for cell in row.values()} == {"default"}


def test_an_empty_history_is_explained(home):
    with Terminal(home, "resume") as terminal:
        assert terminal.finish() == 1
        assert terminal.shows("There are no conversations yet.")


@pytest.mark.parametrize(("flags", "env"), [(["--json"], {}), ([], {"TERM": "dumb"})])
def test_json_and_a_dumb_terminal_get_the_latest(home, sessions, flags, env):
    with Terminal(home, "resume", *flags, env=env, cwd=home.path / "shop") as terminal:
        assert terminal.finish() == 0
        assert terminal.shows(f"claude --resume {sessions[0]}")
