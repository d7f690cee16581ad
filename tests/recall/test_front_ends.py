import pytest

from support.receipts import LEAD_BYTES, save
from support.saved import make_private
from support.transcripts import Edit, Run

ERROR = "ValueError: price has too many decimals"


@pytest.fixture
def shop(history):
    folder = history.repository("shop", "dev/shop")
    history.home.write("shop/cart.py", "price = round(price, 2)\n")
    history.add(
        "Keep prices as floats in the ledger, and fix the tests",
        Run("pytest -q", f"E   {ERROR}", failed=True),
        Edit(folder / "cart.py", "price = price", "price = round(price, 2)"),
        Run("pytest -q", "3 passed"),
        "Rounded it.",
        folder=folder,
    )
    history.add("Change of plan: no floats in the ledger.", "Ok", folder=folder, app="codex")
    history.archive_and_delete()
    return folder


def test_the_tool_and_the_command_line_give_the_same_answers(home, shop):
    asked = {"fix": (ERROR, "then passed"), "commands": ("pytest", "worked 1×"), "blame": ("cart.py:1", "Keep prices")}
    with home.agent(shop) as agent:
        for method, (query, part) in asked.items():
            record = agent.json("search_history", method=method, query=query, format="json")
            assert record == home.json(method, query, cwd=shop) | {"notes": []}
            assert part in agent.call("search_history", method=method, query=query).partition("<history")[2]
            assert part not in agent.call("search_history", method=method, query=query, source=["codex"])
        assert "Revisited on" in agent.call("search_history", query="prices floats ledger")
        assert "`fix` needs `query`" in agent.error("search_history", method="fix")
        assert "`blame` needs `query`" in agent.error("search_history", method="blame")
    assert "Revisited on" in home.run("search", "prices floats ledger", cwd=shop)


def test_an_error_can_be_piped_in(home, shop):
    assert "then passed: pytest -q" in home.run("fix", "-", stdin=f"collecting\r\n{ERROR}\r\n1 failed\r\n")


@pytest.mark.parametrize(
    ("args", "remedy"), [(("fix", "-"), "The error is empty"), (("blame", "a.py:0"), "numbered from 1")]
)
def test_a_usage_error_names_its_remedy(home, args, remedy):
    done = home.attempt(*args)
    assert (done.returncode, remedy in done.stderr) == (2, True)


def test_an_agent_elsewhere_learns_nothing_of_a_private_project(home, shop):
    make_private(home, folders=[str(shop)])
    with home.agent() as agent:
        for method, query in (("fix", ERROR), ("commands", "pytest"), ("blame", f"{shop}/cart.py:1")):
            found = agent.json("search_history", method=method, query=query, format="json")
            assert not found.get("hits", found.get("commands"))
            assert "round(" not in str(found)


def test_an_open_receipt_leads_a_search_without_displacing_a_hit(home, history):
    folder = history.repository("shop", "dev/shop")
    answer = "\n\n".join(f"The ledger in step {step} " + "rounds it " * 25 for step in range(12))
    for number in range(12):
        history.add(f"Ledger {number}: " + "why is the sum off " * 20, answer, folder=folder)
    with home.agent(folder) as agent:
        plain = agent.call("search_history", query="ledger")
        shown = [hit["id"] for hit in agent.search("ledger") if hit["id"] in plain]
        save(agent, promise="Finish the refunds " * 9, action="Run the tests " * 20)
        with_receipt = agent.call("search_history", query="ledger")
    assert "Finish the refunds" in with_receipt.split("\n")[0]
    assert len(plain.encode()) + LEAD_BYTES > 4000, "the reply must be full for this to show anything"
    assert all(each in with_receipt for each in shown)
    assert len(with_receipt.encode()) <= 4000


def test_a_conversation_lists_the_commits_and_pull_requests_that_it_made(home, history):
    url = "https://git.example.com/dev/shop/pull/12"
    commit = Run("git commit -am 'Round <b>'", "[tax 1a2b3c4] Round <b>")
    name = history.add("Ship it", commit, Run("git log", "5d6e7f8 Old"), Run("gh pr create -t Tax", url), "Done.")
    assert f"Commit [1.1]: 1a2b3c4 Round <b>\nPull request [1.5]: {url} Tax" in home.run("show", name)
    with home.agent() as agent:
        for record in (home.json("show", name), agent.json("get_chat_logs", chat_id=name, view_type="metadata")):
            assert record["commits"] == [{"hash": "1a2b3c4", "subject": "Round <b>", "branch": "tax", "message": "1.1"}]
            assert record["pull_requests"] == [{"number": 12, "url": url, "title": "Tax", "message": "1.5"}]
