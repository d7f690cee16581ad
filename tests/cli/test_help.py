import re

import click
import pytest

from chronicle.cli.group import chronicle as group


def _public_commands(parent=group):
    context = click.Context(parent)
    for name in parent.list_commands(context):
        command = parent.get_command(context, name)
        if not command.hidden:
            yield command
            yield from _public_commands(command) if isinstance(command, click.Group) else ()


def test_help_groups_the_commands_by_purpose(chronicle):
    sections = dict(re.findall(r"^(\w[\w ]+):\n((?:  .*\n)+)", chronicle("--help"), re.MULTILINE))
    commands = {heading: re.findall(r"^  (\w+) ", body, re.MULTILINE) for heading, body in sections.items()}

    assert commands["Find past work"] == ["search", "grep", "fix", "commands", "blame"]
    assert commands["Share between machines"] == ["pull", "push", "hub"]


@pytest.mark.parametrize("arguments", [[], ["insights"], ["knowledge"]])
def test_no_summary_is_cut_short(chronicle, arguments):
    assert not re.search(r"\w\.\.\.$", chronicle(*arguments, "--help"), re.MULTILINE)


def test_every_command_and_option_is_explained_in_sentences():
    for command in _public_commands():
        options = [parameter for parameter in command.params if isinstance(parameter, click.Option)]
        for text in [command.get_short_help_str(1000), *(option.help for option in options)]:
            assert re.fullmatch(r"[A-Z].* .*\.", text or "", re.DOTALL), (command.name, text)


@pytest.mark.parametrize(
    ("typed", "meant"), [("serach", "search"), ("lsit", "list"), ("backups", "backup"), ("insights todo", "todos")]
)
def test_a_mistyped_command_suggests_the_right_one(home, typed, meant):
    refused = home.attempt(*typed.split())

    assert refused.returncode == 2
    assert re.search(f"Did you mean.*'{meant}'", refused.stderr)
