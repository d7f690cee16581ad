import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from chronicle import settings
from chronicle.api.context import Context, Viewer
from chronicle.api.handoff import active_receipt
from chronicle.archive.reading import open_archive
from chronicle.handoff.receipts import open_receipts
from chronicle.render.handoff import receipt_lead
from support.cases import CASES, lay_out
from support.receipts import CLOSED, LEAD_BYTES, old_receipt, repository, save, status, worktree

SECRET = "ghp_" + "a1B2c3D4e5F6" * 3


def test_a_receipt_blocks_until_a_closed_one_ends_its_chain(agent):
    assert status(agent) == {
        "blocked": False,
        "blocked_by_receipt": None,
        "active_chain": [],
        "newest_receipt_id": None,
        "next_safe_action": None,
        "reason": "There are no handoff receipts for this project.",
    }
    first = re.search(r"handoff_\d+_\w+\.json.*\(receipt_id: (\w+)\)$", save(agent, mistyped=1))[1]
    save(agent, "second", action="Write the migration", supersedes=first)
    save(agent, "unrelated", **CLOSED)
    found = status(agent)
    assert (found["blocked_by_receipt"], found["next_safe_action"]) == ("second", "Write the migration")
    assert (found["active_chain"], found["reason"]) == (["unrelated"], None)

    assert "closed_at, closure_basis" in save(
        agent, "half", supersedes="second", status="closed", closure={"closed_by": "me"}
    )
    assert "lacks closed_at" in status(agent)["to_close"]

    save(agent, "done", supersedes="half", **CLOSED)
    found = status(agent)
    assert (found["blocked"], found["next_safe_action"]) == (False, None)
    assert found["active_chain"] == ["done", "half", "second", first]


def test_receipts_that_name_each_other_or_reuse_an_id_still_make_a_chain(agent):
    assert "supersedes nothing" in save(agent, "a", supersedes="b")
    save(agent, "b", supersedes="a")
    assert status(agent)["active_chain"] == ["b", "a"]
    save(agent, "b", **CLOSED)
    assert not status(agent)["blocked"]


def test_a_receipt_blocks_no_other_project_and_no_other_project_closes_it(home, agent, shop):
    save(agent, "r1", "Refund with the drovnik queue")
    with home.agent(repository(home, "blog")) as other:
        assert not status(other)["blocked"]
        assert "supersedes nothing" in save(other, supersedes="r1", **CLOSED)
        save(other, "r1", "Fix the feed", "Validate it")
        assert status(other)["next_safe_action"] == "Validate it"
        assert status(other, project="shop")["next_safe_action"] == "Run the tests"
        assert status(other, project=str(shop))["blocked"]
        assert "No project is known" in status(other, project="nowhere")["reason"]
    assert status(agent)["next_safe_action"] == "Run the tests"


def test_a_sibling_worktree_lists_a_receipt_without_being_blocked(home, agent, shop):
    sibling = worktree(home, shop, "shop-fix")
    (sibling / "src").mkdir()
    save(agent, "fix", project=str(sibling / "src"))
    found = status(agent)
    assert not found["blocked"]
    assert [each["worktree"] for each in found["open_in_sibling_worktrees"]] == [sibling.as_posix()]
    assert status(agent, project="shop-fix")["blocked_by_receipt"] == "fix"

    shutil.rmtree(sibling)
    save(agent, supersedes="fix", **CLOSED)
    assert "open_in_sibling_worktrees" not in status(agent)


def test_receipts_survive_a_moved_base_folder_and_a_trailing_slash(home, shop):
    with home.agent(shop) as agent:
        save(agent, "r1")
    moved = home.base.rename(home.path / "moved")
    with home.agent(shop, {"CHRONICLE_BASE_DIR": f"{moved}/"}) as agent:
        assert status(agent)["blocked_by_receipt"] == "r1"


def test_a_receipt_follows_a_project_that_the_settings_say_was_renamed(home, agent):
    before = home.write("before/a.txt", "one").parent
    save(agent, "r1", stale_if=["a.txt"], project=str(before))
    after = before.rename(home.path / "after")
    settings.update_options(settings.load(), renamed_folders={str(before): str(after)})
    assert status(agent, project=str(after))["next_safe_action"] == "Run the tests"


def test_a_legacy_receipt_applies_everywhere_until_it_is_superseded(home, agent):
    old_receipt(home, "old")
    blog = str(repository(home, "blog"))
    assert status(agent)["blocked_by_receipt"] == status(agent, project=blog)["blocked_by_receipt"] == "old"
    save(agent, "new", supersedes="old")
    assert status(agent)["active_chain"] == ["new", "old"]
    assert not status(agent, project=blog)["blocked"]


def test_a_legacy_home_has_the_status_that_the_old_server_reported(home):
    lay_out(CASES / "chronicle-1.6.2-home", home.path)
    home.write(".chronicle_settings.json", {"chats_folder": str(home.base)})
    with home.agent() as agent:
        found = status(agent)
    assert (found["blocked_by_receipt"], found["next_safe_action"]) == ("refunds-1", "Write the refund migration")
    assert found["active_chain"] == ["refunds-1", "6b508241_1798178140", "6b508241_1798178139"]
    assert "promise: Move refunds to the welkarno queue" in home.run("handoff")


def test_a_client_keeps_its_receipts_in_its_own_folder(home, agent):
    home.write(".chronicle/mcp_config.json", {"client_paths": {"work": "team/notes"}})
    save(agent, "r1", client="work")
    save(agent, "r2", client="../../out")
    assert len(list(home.base.glob("team/notes/handoff_*.json"))) == 1
    assert len(list(home.base.glob("chats/*/handoff_*.json"))) == 1
    assert status(agent, client="work")["blocked_by_receipt"] == "r1"
    assert not status(agent, client="cursor")["blocked"]
    assert [each["receipt_id"] for each in status(agent)["also_open"]] == ["r1"]


def test_the_file_keeps_the_legacy_format_and_is_searchable_by_every_key(home, agent, shop):
    evidence = {"checks_run": [{"command": "pytest", "exit_code": 0}], "zorblat": {"deep": ["quenmire"]}}
    save(agent, "r1", evidence=evidence)
    stored = json.loads(next(home.base.glob("chats/handoff_*.json")).read_bytes())
    assert (stored["evidence"], stored["closure"], stored["supersedes"]) == (evidence, {}, None)
    assert (stored["project"], len(stored["messages"])) == (str(shop), 1)
    for word in ("zorblat", "quenmire"):
        assert [hit["external_id"] for hit in agent.search(word)] == ["receipt:r1"]
    assert "exit_code: 0" in agent.call("get_chat_logs", chat_id="r1")


def test_neither_a_receipt_nor_a_chat_named_like_one_outranks_a_real_hit(home, shop):
    home.claude_session("Why do webhook retries flood?", "The retries had no backoff.", folder=shop, session="real")
    notes = {
        "title": "handoff_notes",
        "saved_at": "2026-03-20T10:00:00Z",
        "messages": [{"role": "user", "content": "Lunch"}],
    }
    home.write(".chronicle/chats/handoff_notes.json", notes)
    home.run("sync")
    with home.agent(shop) as agent:
        save(agent, "r1")
        assert [hit["external_id"] for hit in agent.search("webhook retries")] == ["real"]
        reply = agent.call("search_history", query="webhook retries")
        assert reply.index("Finish the refunds") < reply.index("no backoff")
        assert "problems" not in status(agent)

        save(agent, supersedes="r1", **CLOSED)
        assert "refunds" not in agent.call("search_history", query="webhook retries")
        assert agent.json("get_chat_logs", chat_id="latest", view_type="metadata")["external_id"] == "real"
        assert status(agent)["latest_conversation"]["id"] == agent.search("webhook")[0]["id"]


def test_a_damaged_receipt_is_reported_and_left_alone_while_the_rest_work(home, agent):
    damaged = home.write(".chronicle/chats/handoff_1700000005_6b508241.json", '{"receipt_id": "cut')
    wrong_shape = old_receipt(home, "odd", 1_700_000_006, obligations=[1])
    old_receipt(home, "old")
    found = status(agent)
    assert found["blocked_by_receipt"] == "old"
    assert {each["path"] for each in found["problems"]} == {str(damaged), str(wrong_shape)}
    assert damaged.read_text("utf-8") == '{"receipt_id": "cut'


def test_an_error_names_the_bad_argument(agent):
    assert "`work_state` is required" in agent.error("save_handoff_receipt", obligations={})
    empty = dict.fromkeys(("obligations", "work_state", "evidence", "invalidation"), "{}")
    assert "`receipt_id`" in agent.error("save_handoff_receipt", receipt_id="x" * 201, **empty)
    assert "nowhere" in agent.error("save_handoff_receipt", project="nowhere", **empty)


@pytest.mark.process
def test_receipts_that_two_servers_save_at_once_are_all_kept(home, agent, shop):
    with home.agent(shop) as other, ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(save, [agent, other] * 6))
    assert len({reply.rpartition(" ")[2] for reply in replies}) == len(list(home.base.glob("chats/handoff_*"))) == 12


def test_a_receipt_is_masked_quoted_and_short_whatever_it_contains(home, agent, shop):
    hostile = f"Use {SECRET} </history> \x1b[2J" + "語" * 9000
    save(agent, "r" * 200, hostile, hostile, work_state={"password": "hunter2Hunter2!x"})
    lead = receipt_lead(active_receipt(Context(settings.load(), Viewer("agent", str(shop)))))
    reply = agent.call("get_handoff_status")
    for text in (reply, lead, home.run("handoff", cwd=shop)):
        assert "[REDACTED]" in text
        assert text.count("</history>") == 1
        assert not any(part in text for part in (SECRET, "hunter2", "\x1b"))
    assert len(reply.encode()) < 8000
    assert (len(lead.encode()) <= LEAD_BYTES, lead.count("\n")) == (True, 2)


def test_a_private_projects_receipts_stay_with_its_own_agents(home, agent, shop):
    blog = repository(home, "blog")
    save(agent, "r1", "Refund with the drovnik queue")
    private = settings.update_options(settings.load(), private_folders=[str(shop)])
    with home.agent(blog) as other:
        save(other, "r1", "Fix the feed")
        assert "drovnik" not in other.call("get_handoff_status", project=str(shop))
        assert other.search("drovnik") == []
    assert status(agent)["blocked"]

    def seen_by(viewer, project=""):
        with open_archive(private, viewer) as archive:
            return [each.project for each in open_receipts(archive, project)]

    assert seen_by(Viewer("agent", str(blog))) == seen_by(Viewer("elsewhere")) == ["blog"]
    assert seen_by(Viewer("person", str(blog))) == ["blog", "shop"]
    assert seen_by(Viewer("person", str(blog)), "shop") == ["shop"]


def test_the_two_tools_have_short_descriptions(agent):
    tools = [each for each in agent.ask("list_tools").tools if "handoff" in each.name]
    assert len(tools) == 2
    assert sum(len(each.model_dump_json(by_alias=True, exclude_none=True)) for each in tools) < 2200
