"""Make the terminal pictures in this folder by running the real commands, in a pseudo-terminal, on the demo history.

Run `python docs/pictures/make.py` with the `dev` extra installed. It works in a scratch home folder.
"""

import os
import sys
import tempfile
import time
from html import escape
from itertools import groupby
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "tests"))

from chronicle import demo  # noqa: E402
from chronicle.text.dates import iso  # noqa: E402
from support.home import Home  # noqa: E402
from support.terminal import ENTER, Terminal  # noqa: E402
from support.transcripts import Assistant, User  # noqa: E402

COLUMNS, CELL_WIDTH, CELL_HEIGHT, MARGIN = 96, 8.4, 18, 20
FONT = 'font-family="Menlo, Consolas, \'DejaVu Sans Mono\', monospace" font-size="14"'
BACKGROUND = "#17141f"
COLOURS = {"default": "e4e0ee", "green": "7ddf8f", "brown": "f2d06b", "red": "ff7b7b", "brightblack": "8f8a9e"}
COLOURS["magenta"] = "d7a0ff"
SELECTION = "#3b3154"


def save_screen(name, command, terminal):
    """Draw the screen as SVG. Each word is placed on the grid, so that columns line up in any font."""
    rows = terminal.text.count("\n") + 1
    lines = [_svg_text(0, 0, "$", "af87ff"), _svg_text(0, 2, command, COLOURS["default"])]
    for row in range(rows):
        cells = [(column, terminal.screen.buffer[row][column]) for column in range(COLUMNS)]
        if cells[0][1].reverse:
            position = f'x="{MARGIN}" y="{MARGIN + (row + 1) * CELL_HEIGHT}"'
            lines.append(
                f'<rect {position} width="{COLUMNS * CELL_WIDTH:g}" height="{CELL_HEIGHT}" fill="{SELECTION}"/>'
            )
        for (blank, colour, bold), run in groupby(cells, lambda cell: (cell[1].data == " ", cell[1].fg, cell[1].bold)):
            columns, characters = zip(*run, strict=True)
            if not blank:
                text = "".join(character.data for character in characters)
                lines.append(_svg_text(row + 1, columns[0], text, COLOURS.get(colour, colour), bold))
    width, height = COLUMNS * CELL_WIDTH + 2 * MARGIN, (rows + 1) * CELL_HEIGHT + 2 * MARGIN
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" viewBox="0 0 {width:g} {height}" {FONT}>'
    frame = f'<title>{escape(command)}</title><rect width="100%" height="100%" rx="10" fill="{BACKGROUND}"/>'
    (HERE / name).write_text("\n".join([head, frame, *lines, "</svg>\n"]), encoding="utf-8")


def _svg_text(row, column, text, colour, bold=False):
    position = f'x="{MARGIN + column * CELL_WIDTH:g}" y="{MARGIN + row * CELL_HEIGHT + 13}"'
    style = f'textLength="{len(text) * CELL_WIDTH:g}" fill="#{colour}"' + (' font-weight="bold"' if bold else "")
    return f"<text {position} {style}>{escape(text)}</text>"


def write_demo_history(home):
    """Write the demo's Claude Code and Codex conversations as those apps would, for the wizard to find."""
    for conversation in demo.conversations(time.time()):
        dialogue = [message for message in conversation.messages if message.is_dialogue]
        steps = [(User if message.role == "user" else Assistant)(message.text) for message in dialogue]
        details = {
            "folder": conversation.folder,
            "start": iso(conversation.messages[0].time),
            "scripted": conversation.scripted,
        }
        if conversation.source == "claude-code":
            home.claude_session(*steps, title=conversation.title, **details)
        elif conversation.source == "codex":
            home.codex_session(*steps, **details)
    (home.path / ".cursor").mkdir()


def draw_wizard(home):
    with Terminal(home, columns=COLUMNS) as terminal:
        terminal.answer("Drag it here", ENTER)
        terminal.answer("Folder for the archive", ENTER)
        terminal.wait_for("Another app")
        save_screen("wizard-apps.svg", "chronicle", terminal)
        terminal.answer("Which apps", ENTER)
        terminal.answer("Add hooks", "y", ENTER)
        terminal.answer("at every prompt", ENTER)
        terminal.answer("recall skill", ENTER)
        terminal.answer("Go ahead?", ENTER)
        assert terminal.finish() == 0, terminal.text
        save_screen("wizard.svg", "chronicle", terminal)


def draw_search(home, query="how did we fix the webhook retries"):
    with Terminal(home, "--demo", "search", query, "-n", 3, columns=COLUMNS) as terminal:
        assert terminal.finish() == 0, terminal.text
        save_screen("search.svg", f'chronicle --demo search "{query}" -n 3', terminal)


def draw_picker(home, typed="webhook retr"):
    with Terminal(home, "--demo", "resume", rows=20, columns=COLUMNS) as terminal:
        terminal.answer("Search:", typed)
        terminal.wait_for(f"Search: {typed}")
        terminal.wait_for("Enter reopen")
        time.sleep(1)
        terminal.wait_for("agent")
        save_screen("picker.svg", "chronicle --demo resume", terminal)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        scratch = Home(Path(folder).resolve())
        scratch.env["PATH"] = os.defpath  # So that the wizard detects none of the apps that are really installed.
        write_demo_history(scratch)
        draw_wizard(scratch)
        draw_search(scratch)
        draw_picker(scratch)
