"""The docs keep up with the code."""

import re
import runpy
from pathlib import Path

import click
import pytest

from chronicle.cli.group import chronicle
from chronicle.settings import Options
from chronicle.sources.registry import NAMES

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def read(name):
    return (ROOT / name).read_text("utf-8")


def test_the_reference_is_not_stale():
    reference = runpy.run_path(str(ROOT / "docs/make_reference.py"))["reference"]
    assert read("docs/reference.md") == reference(), "Run: python docs/make_reference.py"


def test_every_command_and_option_has_help():
    context = click.Context(chronicle)
    commands = [chronicle.get_command(context, name) for name in chronicle.list_commands(context)]
    commands += [inner for each in commands for inner in getattr(each, "commands", {}).values()]
    assert [command.name for command in commands if not command.help] == []
    options = [option for command in commands for option in command.params if isinstance(option, click.Option)]
    assert [option.name for option in options if not option.help and not option.hidden] == []


def test_every_source_setting_and_page_is_listed():
    assert [name for name in NAMES if f"| `{name}` |" not in read("docs/sources.md")] == []
    assert [name for name in Options.__struct_fields__ if name not in read("docs/settings.md")] == []
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in read("README.md")] == []


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose_of(page)))
    targets = [(page.parent / path if path else page, anchor) for path, anchor in links]
    assert [target for target, _ in targets if not target.exists()] == []
    assert [anchor for target, anchor in targets if anchor and anchor not in anchors_of(target)] == []


@pytest.mark.parametrize("name", ["architecture", "contributing"])
def test_the_modules_that_the_developer_pages_name_exist(name):
    paths = re.findall(r"`((?:\w+/)+(?:\w+\.py)?)`", prose_of(ROOT / f"docs/{name}.md"))
    assert paths
    assert [path for path in paths if not (ROOT / path).exists() and not (ROOT / "src/chronicle" / path).exists()] == []


def test_ci_runs_the_test_command_of_the_readme():
    [command] = [line for line in read("README.md").splitlines() if ".venv/bin/pytest" in line]
    assert command in read(".ci/run").splitlines()
