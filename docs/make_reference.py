"""Write docs/reference.md from the code. A test fails when that page is stale."""

from pathlib import Path

import click

from chronicle.cli.group import chronicle
from chronicle.cli.options import FILTER_OPTIONS
from chronicle.server.arguments import FilterArguments, schema_of
from chronicle.server.tools import all_tools

PAGE = Path(__file__).with_name("reference.md")

INTRODUCTION = """\
# Reference

`python docs/make_reference.py` writes this page from the code.

Wherever a conversation is named, these all work: its id or a unique start of it, the app's own id, a unique title, a
saved chat's file name, `ID__part_N`, `latest` (the project's newest, other than the caller's) and `current` (the
caller's). Dialogue messages are numbered from 1. The tool calls, thinking and asides after message 12 are `12.1`,
`12.2` and so on.
"""

TOOLS = """\
## Tools

Replies are text, under 8 KB by default and 4 KB for a search, and page at 20,000 bytes. `format="json"` is never cut.
The prompts are `recall_past_work(topic)` and `start_session`; the resources are `chronicle://capabilities` and
`chronicle://chats`.
"""

COMMANDS = """\
## Commands

Results go to stdout and all else to stderr. The exit status is 0 on success (no hits and skipped damaged records
included), 1 on failure and 2 on bad usage. In JSON, times are ISO 8601 in UTC or null, and a message's `number` is an
integer for dialogue and a string such as `"12.1"` for the rest.
"""


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def arguments_table(schema, names):
    rows = []
    for name in names:
        described = schema["properties"][name]
        choices = described.get("enum") or described.get("items", {}).get("enum")
        kind = ", ".join(f"`{choice}`" for choice in choices) if choices else described["type"]
        default = str(described.get("default", "")).replace("True", "true").replace("False", "false")
        rows.append(
            [f"`{name}`", kind, "required" if name in schema.get("required", ()) else default, described["description"]]
        )
    return table(["Argument", "Type", "Default", "Meaning"], rows)


def tool_sections():
    filters = schema_of(FilterArguments)
    for tool in all_tools():
        schema, filtered = schema_of(tool.arguments), issubclass(tool.arguments, FilterArguments)
        own = [name for name in schema["properties"] if not filtered or name not in filters["properties"]]
        also = " It takes the [filters](#tool-filters)." if filtered else ""
        yield f"### `{tool.name}`\n\n{tool.description}{also}\n\n{arguments_table(schema, own)}"
    yield f"### Tool filters\n\n{arguments_table(filters, filters['properties'])}"


def options_table(options, context):
    records = filter(None, (option.get_help_record(context) for option in options))
    return table(["Option", "Meaning"], [[f"`{flags}`", " ".join(meaning.split())] for flags, meaning in records])


def command_sections(command, context, filters):
    shared = {(option.name, option.help) for option in filters}
    options = [each for each in command.params if isinstance(each, click.Option) and not each.hidden]
    own = [each for each in options if (each.name, each.help) not in shared]
    usage = " ".join(
        [context.command_path, *(each for each in command.collect_usage_pieces(context) if each != "[OPTIONS]")]
    )
    text = " ".join(command.help.replace("\b", "").split())
    taken = ", ".join(f"`--{each.name}`" for each in options if each not in own)
    also = f" [Filters](#command-filters): {taken}." if taken else ""
    yield f"### `{usage}`\n\n{text}{also}\n" + (f"\n{options_table(own, context)}" if own else "")
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        inner = command.get_command(context, name)
        if not inner.hidden:
            yield from command_sections(inner, click.Context(inner, context, name), filters)


def reference():
    context = click.Context(chronicle, info_name="chronicle")
    filters = [add(click.Command("filters")).params[0] for add in FILTER_OPTIONS.values()]
    commands = [
        *command_sections(chronicle, context, filters),
        f"### Command filters\n\n{options_table(filters, context)}",
    ]
    return "\n".join([INTRODUCTION, TOOLS, *tool_sections(), COMMANDS, *commands])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
