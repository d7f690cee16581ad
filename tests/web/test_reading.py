"""Reading a conversation of 400 messages: find, edits, hits, the reader's place, and what is always at hand."""

import re

import pytest
from playwright.sync_api import expect

from support.browser import DESK, PHONE
from support.tokens import claude_file, prompt, reply
from support.transcripts import Call, Edit, Pause, Run
from support.web import web

pytestmark = pytest.mark.process(commands=[])

FILLER = "\n\n".join(["The cart keeps its lines in order, and the total is worked out from them again."] * 4)
BLOCK = [f"    step_{number}()" for number in range(60)]
ADDED = [f"    check_{number}()" for number in range(15)]
REFUSAL = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it was a file edit, the "
    "new_string was NOT written to the file). To tell you how to proceed, the user said:\nleave the push to me"
)
SECRET = "ghp_" + "Zq7Lm2Xv9Rt4Kp8Wn3Yb6Hc1Jd5Fg0Sa2Ue4"
QUOKKA_TURNS = range(25, 400, 30)  # 13 messages. A command, an edit and an output have the word too.
ON_SCREEN = """name => {
    const [range] = CSS.highlights.get(name) ?? [];
    const box = range?.getClientRects()[0];
    const shown = box && document.elementFromPoint(box.left + 1, box.top + box.height / 2);
    const body = range?.startContainer.parentElement.closest('.body');
    return shown && range.intersectsNode(shown) && [body.dataset.number, range.toString()];
}"""


def marathon():
    essay = "\n\n".join([*["The zeppelin is slow."] * 3, *[FILLER] * 30, "We **moored** the zeppelin at `dawn` today."])
    log = "\n".join([*(f"dirigible {number} is fine" for number in range(300)), "the dirigible lost its rudder"])
    after = {
        50: [Run("grep -r quokka src", "none"), Run("ls", "Quokka.txt")],
        120: [Edit("/home/dev/shop/cart.py", "\n".join(BLOCK), "\n".join([*BLOCK[:30], *ADDED, *BLOCK[30:]]))],
        122: [
            Edit("/home/dev/shop/cart.py", "rate = 0.19", "rate = 0.21"),
            Edit("/home/dev/shop/a.sql", "-- x", "quokka"),
        ],
        140: [Run("git commit -m 'Check each step'", "[main 1a2b3c4] Check each step\n 1 file changed")],
        150: [Run("cat build.log", log)],
        160: [Run("rg numbat", "two \x1b[31mnumbat\x1b[0ms left"), Run("env", f"TOKEN={SECRET}")],
        170: [Run("cat huge.log", "all is well\n" * 3000 + "a bilby got in")],
    }
    for number in range(1, 401):
        special = {260: essay, 301: "No, that is the wrong table."}.get(number)
        yield special or f"Message {number}{' has a **quo**kka' * (number in QUOKKA_TURNS)}.\n\n{FILLER}"
        yield from after.get(number, ())
        if number % 20 == 0:
            yield Pause(60)


@pytest.fixture(scope="module")
def server(shared_home):
    shared_home.claude_session(*marathon(), title="Marathon")
    refused = Call("Bash", {"command": "git push"}, REFUSAL, failed=True)
    shared_home.claude_session("Ship it.", refused, title="Refused")
    body = "\n".join(BLOCK)
    edits = (Edit(f"/home/dev/shop/part_{number:02}.py", "pass", body) for number in range(40))
    shared_home.claude_session(
        "Fill in `part` **everywhere**.", *edits, "Done.", title="Fill in `part`", session="parts"
    )
    shared_home.claude_session("Why does it fail?", "Two causes:\n\n1. a wombat\n2. the cache", title="Causes")
    brief = (step for number in range(30) for step in (f"Next is step {number}.", "Ok.", Pause(60)))
    shared_home.claude_session(*brief, title="Brief")
    first = prompt("Plan the till"), reply("a", 100_000, 10_000)
    parent = claude_file(shared_home, *first).stem
    copied = (each | {"forkedFrom": {"sessionId": parent}} for each in first)
    claude_file(shared_home, *copied, prompt("Try another way"), {"type": "custom-title", "customTitle": "Other till"})
    shared_home.run("sync")
    with web(shared_home) as running:
        yield running


def highlighted(page, name):
    """Wait until the highlight is on the screen and uncovered. Return its message's number and its text."""
    return page.wait_for_function(ON_SCREEN, arg=name).json_value()


def top_of(page, number):
    return page.locator(f"#m{number}").bounding_box()["y"]


def test_find_visits_every_match_in_messages_commands_output_and_edits(page):
    page.goto("/c/Marathon")
    page.keyboard.press("Control+f")
    page.keyboard.type("QUOKKA")
    visited = []
    for count in range(1, 17):
        expect(page.locator("#find output")).to_have_text(f"{count} of 16")
        visited.append(highlighted(page, "current"))
        page.keyboard.press("Enter")
    assert [number for number, _ in visited if "." not in number] == list(map(str, QUOKKA_TURNS))
    assert [pair for pair in visited if "." in pair[0]] == [["50.1", "quokka"], ["50.4", "Quokka"], ["122.3", "quokka"]]
    assert highlighted(page, "current")[0] == "25"
    page.keyboard.press("Escape")
    page.keyboard.press("N")
    expect(page.locator("#find output")).to_have_text("16 of 16")
    page.get_by_label("Output").uncheck()
    expect(page.locator("#find output")).to_contain_text("of 15")


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("moored the  zeppelin at dawn", "260"),
        ("step_5()", "120.1"),
        ("lost its rudder", "150.2"),
        ("two numbats", "160.2"),
        ("[redacted]", "160.4"),
    ],
    ids=["across markup", "in folded context", "in a scroll box", "across colours", "where a secret was"],
)
def test_find_shows_a_match_that_is_hard_to_reach(page, text, found):
    page.goto("/c/Marathon")
    page.get_by_role("textbox", name="Find in").fill(text)
    assert highlighted(page, "current")[0] == found
    expect(page.locator("#find output")).to_have_text("1 of 1")


def test_find_says_when_nothing_matches(page):
    page.goto("/c/Marathon")
    page.get_by_role("textbox", name="Find in").fill("(.*<b>")
    expect(page.locator("#find output")).to_have_text("No match")


def test_a_find_that_failed_claims_nothing_and_can_be_tried_again(page):
    page.goto("/c/Marathon")
    page.route("**/find?*", lambda route: route.abort(), times=1)
    page.get_by_role("textbox", name="Find in").fill("quokka")
    expect(page.locator("#status")).to_contain_text("answering")
    expect(page.locator("#find output")).to_be_empty()
    page.keyboard.press("Enter")
    expect(page.locator("#find output")).to_have_text("1 of 16")


def test_messages_that_arrive_late_do_not_replace_the_match_that_was_asked_for_since(page):
    page.goto("/c/Marathon?at=25")
    page.get_by_role("textbox", name="Find in").fill("quokka")
    assert highlighted(page, "current")[0] == "25"
    held = []
    page.route("**/messages?at=*", lambda route: held.append(route), times=1)
    with page.expect_request("**/messages?at=*"):
        page.keyboard.press("Shift+Enter")
    page.keyboard.press("Enter")
    expect(page.locator("#find output")).to_have_text("1 of 16")
    with page.expect_request_finished(lambda request: "/messages?at=" in request.url):
        held[0].continue_()
    page.evaluate("fetch('/static/icon.svg').then(reply => reply.text())")
    expect(page.locator("#m25")).to_be_in_viewport()


def test_a_reload_keeps_the_part_of_a_long_output_that_find_opened(page):
    page.goto("/c/Marathon")
    page.get_by_role("textbox", name="Find in").fill("bilby")
    assert highlighted(page, "current")[0] == "170.2"
    page.reload()
    expect(page.locator("[data-target]")).to_contain_text("a bilby got in")


def test_escape_leaves_find_from_its_buttons_too(page):
    page.goto("/c/Marathon")
    page.get_by_role("textbox", name="Find in").fill("quokka")
    page.get_by_role("button", name="Next match").focus()
    page.keyboard.press("Escape")
    expect(page.locator(".message:focus")).to_have_count(1)


def test_an_edit_shows_only_what_it_changed_with_three_lines_around_it(page):
    page.goto("/c/Marathon?at=120.1")
    step = page.locator("[data-target]")
    expect(step.locator("summary").first).to_contain_text("+15")
    assert [line.strip() for line in step.locator("ins").all_inner_texts()] == [line.strip() for line in ADDED]
    expect(step.locator("del")).to_have_count(0)
    expect(step.locator(".context:visible")).to_have_count(6)
    step.get_by_text("27 unchanged lines").first.click()
    expect(step.get_by_text("step_0()")).to_be_visible()


def test_the_changed_files_lead_to_each_edit_and_commit(page):
    page.goto("/c/Marathon")
    page.get_by_role("link", name="2 files changed").click()
    expect(page.locator(".files > details > summary")).to_have_text(
        [re.compile(r"a\.sql"), re.compile(r"2 edits\s+\+16\s*−1")]
    )
    expect(page.locator("ins em")).to_have_text("21")
    expect(page.locator("del").first).to_contain_text("-- x")
    page.get_by_role("link", name="Check each step").click()
    expect(page.locator("[data-target]")).to_contain_text("[main 1a2b3c4]")


def test_the_way_back_from_the_changed_files_keeps_the_place(page):
    page.goto("/c/Marathon?at=200")
    page.keyboard.press("c")
    expect(page.locator("h1")).to_have_text("2 files changed")
    page.wait_for_load_state()
    page.keyboard.press("u")
    expect(page.locator("#m200")).to_be_in_viewport()


def test_the_changed_files_are_as_they_were_left_after_a_visit_to_an_edit(page):
    page.goto("/c/parts/changes")
    for name in ("part_05.py", "part_35.py"):
        page.get_by_text(name).click()
    edit = page.get_by_role("link", name="#1.71")
    expect(page.locator(".diff")).to_have_count(2)
    edit.click()
    expect(page.locator("[data-target]")).to_contain_text("part_35.py")
    page.go_back()
    expect(page.locator(".diff")).to_have_count(2)
    expect(edit).to_be_in_viewport()


@pytest.mark.parametrize("path", ["/", "/?q=everywhere", "/c/parts", "/c/parts/changes", "/week"])
def test_titles_show_code_as_code(page, path):
    page.goto(path, wait_until="networkidle")
    expect(page.locator("main :is(h1, h2, h3, .heading a) code").first).to_have_text("part")
    assert not re.search(r"`|\*\*", page.locator("main").inner_text())


def test_the_name_of_a_part_opens_at_its_start(page, shared_home):
    name = shared_home.json("show", "Marathon")["id"] + "__part_9"
    start = shared_home.messages(name)[0]["number"]
    page.goto(f"/c/{name}")
    expect(page.locator(f"#m{start}")).to_be_in_viewport()


def test_a_conversation_shows_its_cost_and_its_thread(page):
    page.goto("/c/Plan the till")
    expect(page.locator(".heading")).to_contain_text("$0.45 at list price")
    page.get_by_role("link", name="Other till").click()
    expect(page.locator("#about [aria-current=page]")).to_contain_text("Other till")


@pytest.mark.parametrize(("title", "words", "number"), [("Marathon", "wrong table", 301), ("Refused", "refusing", 2)])
def test_the_user_s_corrections_lead_to_their_messages(page, title, words, number):
    page.goto(f"/c/{title}")
    page.get_by_text("Your corrections").click()
    expect(page.locator(".corrections a")).to_have_count(1)
    page.locator(".corrections a", has_text=words).click()
    expect(page.locator(f"#m{number}")).to_be_focused()


@pytest.mark.parametrize("size", [DESK, PHONE], ids=["desk", "phone"])
@pytest.mark.parametrize(
    ("query", "number", "words"),
    [("zeppelin moored dawn", "260", "moored the zeppelin"), ("dirigible rudder", "150.2", "lost its rudder")],
)
def test_a_hit_opens_at_the_quoted_passage_and_not_at_the_first_of_its_words(page, size, query, number, words):
    page.set_viewport_size(size)
    page.goto(f"/?q={query}")
    page.get_by_role("link", name="Marathon").click()
    found, text = highlighted(page, "passage")
    assert (found, words in text) == (number, True)


def test_a_passage_is_found_across_the_numbers_of_a_list(page):
    page.goto("/?q=wombat")
    page.get_by_role("link", name="Causes").click()
    assert "wombat" in highlighted(page, "passage")[1]


def test_a_reload_and_a_copied_address_keep_the_place(page):
    page.goto("/c/Marathon?at=185")
    page.locator("#m200").evaluate("message => scrollBy(0, message.getBoundingClientRect().top - 130)")
    page.wait_for_url(re.compile("place=200"))
    page.reload()
    assert top_of(page, 200) == pytest.approx(130, abs=2)
    address = page.url
    page.goto("/")
    page.go_back()
    assert top_of(page, 200) == pytest.approx(130, abs=2)
    page.goto("/")
    page.goto(address)
    expect(page.locator("#m200")).to_be_in_viewport()


def test_the_way_back_keeps_the_filters_after_an_outline_jump_and_a_visit_to_the_changes(page):
    page.goto("/?q=zeppelin&source=claude-code")
    page.get_by_role("link", name="Marathon").click()
    page.locator(".outline a", has_text="Message 21.").click()
    expect(page.locator("#m21")).to_be_in_viewport()
    for key, address in (("c", "/changes"), ("u", r"/c/\w+\?"), ("u", r"/\?")):
        page.wait_for_load_state()
        page.keyboard.press(key)
        page.wait_for_url(re.compile(address))
    expect(page.get_by_label("Source")).to_have_value("claude-code")
    expect(page.get_by_role("searchbox")).to_have_value("zeppelin")


def test_the_outline_marks_the_entry_that_was_chosen_however_short_its_part_is(page):
    page.goto("/c/Brief", wait_until="networkidle")
    entries = page.locator(".outline a").all()
    assert len(entries) > 10
    for entry in entries:
        entry.click()
        expect(entry).to_have_attribute("aria-current", "true")


def test_the_outline_scrolls_along_with_the_reader(page):
    page.goto("/c/Marathon?at=345")
    expect(page.locator(".outline [aria-current]")).to_contain_text("Message 345")
    expect(page.locator(".outline [aria-current]")).to_be_in_viewport()
    page.locator("#m367").evaluate("message => message.scrollIntoView()")
    expect(page.locator(".outline [aria-current]")).to_contain_text("Message 367")
    expect(page.locator(".outline [aria-current]")).to_be_in_viewport()


@pytest.mark.parametrize("size", [DESK, PHONE], ids=["keys", "taps"])
@pytest.mark.parametrize(
    ("key", "label", "reached"),
    [
        ("o", "Outline", ".outline [aria-current]"),
        ("End", "End", "#m400"),
        ("r", "Resume", "#resume button"),
        ("x", "Export", "#export [data-first]"),
    ],
)
def test_the_outline_the_end_resume_and_export_are_one_key_or_tap_away(page, size, key, label, reached):
    page.set_viewport_size(size)
    page.goto("/c/Marathon?at=200", wait_until="networkidle")
    if size == DESK:
        page.keyboard.press(key)
    else:
        control = page.locator(".tools").get_by_text(label, exact=True)
        expect(control).to_be_in_viewport()
        control.click()
    expect(page.locator(reached)).to_be_focused()
    expect(page.locator(reached)).to_be_in_viewport()


def test_the_markdown_export_has_commands_and_edits_on_request(page):
    def exported():
        with page.expect_download() as download:
            page.get_by_role("button", name="Export as Markdown").click()
        return download.value.path().read_text("utf-8")

    page.goto("/c/Marathon")
    assert "grep -r" not in exported()
    page.get_by_label("With commands and edits").check()
    text = exported()
    assert "**Command**\n\n```sh\ngrep -r quokka src\n```" in text
    assert "     step_29()\n+    check_0()\n" in text
