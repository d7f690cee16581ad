"""Searching a history of some length, in a browser: dates, quotes, tags, long lists, and coming back to them."""

import re
from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from chronicle.search import scan
from support.browser import PHONE
from support.notes_model import NotesModel
from support.transcripts import Run
from support.web import web

pytestmark = pytest.mark.process(commands=[])

ROUTINE = 130
REPORT = """All done.

## Summary

**The quokka cache** was *stale*, so I called `clear(**options)`. See [the guide](https://docs.invalid/cache).
"""


@pytest.fixture(scope="module")
def server(shared_home):
    write = shared_home.claude_session
    for day in range(ROUTINE):
        start = (datetime(2026, 1, 1, 10) + timedelta(day)).isoformat() + "Z"
        steps = [f"Deploy build {day} to staging.", Run("make", f"built artefact{day}"), f"Build {day} is out."]
        write(*steps, *["Anything else?", "Not today."] * 6, title=f"Release {day}", start=start)
    write("Why is the quokka cache stale?", REPORT, title="Stale cache")
    write("The wombat ledger export fails on staging.", "The wombat ledger export had no header.", title="Export")
    write("Which queue?", "We'll use Redis for the job queue.", title="Queue", start="2026-03-01T10:00:00Z")
    write("Change of plan: we're dropping Redis, the job queue stays in Postgres.", "Done.", title="Second thoughts")
    shared_home.run("tag", "Release 3", "keepme", "Über", "--title", "Quarterly rollout")
    shared_home.run("tag", "Release 4", "über")
    with web(shared_home) as running:
        yield running


def titles(page):
    return page.locator(".row [data-stop]")


def test_a_half_typed_date_is_ignored_and_says_so(page):
    page.get_by_label("From").press_sequentially("03")
    expect(page.get_by_text("Ignored until it is a whole")).to_be_visible()
    page.get_by_role("searchbox").fill("quokka")
    expect(titles(page)).to_have_text(["Stale cache"])


def test_a_year_that_is_still_being_typed_filters_nothing(page):
    page.get_by_label("To", exact=True).fill("0020-03-01")
    page.get_by_role("searchbox").fill("quokka")
    expect(titles(page)).to_have_text(["Stale cache"])
    expect(page.get_by_text("Ignored until the year")).to_be_visible()
    page.get_by_label("To", exact=True).fill("2020-03-01")
    expect(page.get_by_role("heading", name="No conversation matches")).to_be_visible()
    expect(page.get_by_text("Ignored until")).to_have_count(0)


@pytest.mark.parametrize("mistake", ["until=2026-03-01", "until=2026-03-19", "until=2026-03-25&source=nonesuch"])
def test_the_dates_stay_in_their_fields_after_a_mistake(page, mistake):
    page.goto(f"/?since=2026-03-20&{mistake}")
    expect(page.get_by_role("alert")).to_be_visible()
    expect(page.get_by_label("From")).to_have_value("2026-03-20")
    expect(page.get_by_label("To", exact=True)).to_have_value(mistake[6:16])


def test_a_quote_shows_no_markdown(page):
    page.goto("/?q=quokka")
    expect(page.locator("dd").last).to_have_text(
        "All done. Summary · The quokka cache was stale, so I called clear(**options). See the guide."
    )


def test_markup_that_is_searched_for_is_shown(page):
    page.goto("/?q=%23%23&how=exact")
    expect(page.locator("dd mark").first).to_have_text("##")


def test_a_remark_links_to_the_conversation_that_it_names(page):
    page.goto("/?q=redis job queue")
    page.get_by_role("link", name="another conversation").click()
    expect(page.locator("h1")).to_have_text("Second thoughts")


def test_a_quoted_note_links_to_the_message_that_it_cites(page, home):
    home.claude_session("why the timeouts?", "The pool is too small.", title="Timeouts")
    with NotesModel() as model:
        home.run("knowledge", "configure", "--url", model.url, "--model", "tiny")
        home.run("knowledge", "build", "--project", "shop")
    with web(home) as own:
        page.goto(f"{own.link}&q=brindlewick")
        page.get_by_role("link", name="message 2").first.click()
        expect(page.locator("h1")).to_have_text("Timeouts")


def test_matches_that_trail_a_good_one_look_weak(page):
    page.goto("/?q=wombat ledger export staging")
    best, trailing = page.locator(".row").first, page.locator(".row").last
    expect(best).not_to_contain_text("Weak match")
    expect(trailing).to_contain_text("Weak match")
    colour = "title => getComputedStyle(title).color"
    assert best.locator("h2").evaluate(colour) != trailing.locator("h2").evaluate(colour)


def test_every_match_looks_weak_if_the_best_is(page):
    page.goto("/?q=did we try Kafka for the ledger")
    expect(page.locator(".row").first).to_contain_text("Weak match")


@pytest.mark.parametrize("query", ["keepme", "#keepme", "#kee"])
def test_a_typed_tag_finds_its_conversation(page, query):
    page.get_by_role("searchbox").fill(query)
    expect(titles(page)).to_have_text(["Quarterly rollout"])


def test_exact_search_finds_a_new_title(page):
    page.goto('/?q="quarterly roll"&how=exact')
    expect(titles(page)).to_have_text(["Quarterly rollout"])


def test_one_filter_finds_a_tag_in_either_case(page):
    page.get_by_label("Tag").select_option(index=2)
    expect(titles(page)).to_have_text(["Release 4", "Quarterly rollout"])


@pytest.mark.parametrize("how", ["", "exact", "pattern"])
def test_a_search_goes_on_until_it_has_shown_every_match_once(page, how):
    page.goto(f"/?q=deploy&how={how}")
    first_page = titles(page).all_inner_texts()
    while page.locator(".more").count():
        count = titles(page).count()
        page.locator(".more").click()
        expect(titles(page).nth(count)).to_be_focused()
    shown = titles(page).all_inner_texts()
    assert shown[:20] == first_page
    assert len(shown) == len(set(shown)) == ROUTINE
    expect(page.locator(".tally")).to_have_text(f"{ROUTINE} conversations")


def test_a_scan_that_ran_out_of_time_goes_on_from_there(page, monkeypatch):
    monkeypatch.setattr(scan, "_EXTRA_SCAN_SECONDS", 0)
    page.goto("/?q=artefact12&how=exact")
    expect(page.locator(".tally")).to_have_text("1 conversation so far")
    page.get_by_role("link", name=re.compile(r"Searched 1 of \d+ conversations. Keep searching")).click()
    expect(page.locator(".tally")).to_have_text("11 conversations")


def test_a_conversation_that_takes_all_of_the_time_can_be_skipped(page, monkeypatch):
    monkeypatch.setattr(scan, "REGEX_SECONDS", 0)
    page.goto("/?q=deploy&how=exact")
    expect(page.locator(".tally")).to_have_text("No match so far")
    monkeypatch.undo()
    page.get_by_role("link", name="“Release 129” takes too long").click()
    expect(titles(page).first).to_have_text("Release 128")


def load_rows(page, count):
    while (loaded := titles(page).count()) < count:
        page.locator(".more").dispatch_event("click")
        expect(titles(page).nth(loaded)).to_be_attached()


def place(page):
    """The rows, the scroll position, and what has the focus."""
    return titles(page).all_inner_texts(), page.evaluate("[Math.round(scrollY), document.activeElement.textContent]")


def go_back(page):
    page.keyboard.press("Enter")
    page.wait_for_url("**/c/*")
    page.go_back()


def reload(page):
    page.reload()


@pytest.mark.parametrize("leave_and_return", [go_back, reload])
@pytest.mark.parametrize("address", ["/", "/?q=deploy", "/?q=deploy&how=exact"])
def test_the_place_in_the_results_is_kept(page, address, leave_and_return):
    page.goto(address)
    load_rows(page, 70)
    titles(page).nth(50).focus()
    before = place(page)
    leave_and_return(page)
    expect(titles(page).nth(50)).to_be_focused()
    assert place(page) == before
    assert "#" not in page.url


def test_the_place_is_kept_after_typing_and_tapping_on_a_phone(page):
    page.set_viewport_size(PHONE)
    page.get_by_role("searchbox").fill("deploy")
    page.wait_for_url("**/?q=deploy")
    titles(page).nth(15).click()
    page.wait_for_url("**/c/*")
    page.go_back()
    expect(titles(page).nth(15)).to_be_focused()
    expect(titles(page).nth(15)).to_be_in_viewport()


@pytest.mark.parametrize("address", ["/?source=claude-code", "/?q=deploy"])
def test_the_link_to_the_results_returns_to_the_place_from_further_on(page, address):
    page.goto(address)
    titles(page).nth(15).click()
    page.wait_for_url("**/c/*")
    page.goto(f"{page.url.partition('#')[0]}&place=2", referer=page.url)
    page.keyboard.press("u")
    expect(titles(page).nth(15)).to_be_focused()


def test_one_key_leads_back_after_skipping_to_the_content(page):
    page.goto("/?q=deploy")
    titles(page).nth(15).click()
    page.wait_for_url("**/c/*")
    expect(page.locator("[data-target]")).to_be_focused()
    page.get_by_role("link", name="Skip to the content").press("Enter")
    expect(page.locator("main")).to_be_focused()
    page.keyboard.press("u")
    expect(titles(page).nth(15)).to_be_focused()


def test_a_new_visit_starts_in_the_search_box(page):
    titles(page).nth(30).click()
    page.get_by_role("link", name="Search", exact=True).click()
    expect(page.get_by_role("searchbox")).to_be_focused()
    assert page.evaluate("scrollY") == 0


def test_the_empty_page_says_how_history_gets_there(page, home):
    with web(home) as own:
        page.goto(own.link)
        for words in ["appear here by themselves", "an export: the zip file", "chronicle --demo web"]:
            expect(page.locator(".empty")).to_contain_text(words)
