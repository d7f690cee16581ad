"""The full-screen list of `chronicle resume`, which searches as you type.

Keys only change the query and the selection. One task catches up with them, and reads the archive in a thread.
"""

import asyncio
import re
from collections.abc import Callable

from prompt_toolkit import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import StyleAndTextTuples as Line
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.layout import BufferControl, HSplit, Layout, UIContent, UIControl, Window
from prompt_toolkit.layout.processors import BeforeInput

from chronicle.api import picker as api
from chronicle.api.context import Context
from chronicle.api.picker import Choice, Choices
from chronicle.cli.picker_lines import ACCENT, FAINT, choice_line, fit, preview_lines, rule_line
from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.render.text import pluralize

_ESCAPE_SECONDS = 0.05  # How long Esc waits to turn out to be the start of another key.
_KEYS = "↑↓ choose · Enter reopen · Esc quit"


def pick(ctx: Context, choices: list[Choice]) -> ConversationInfo | None:
    """Return the conversation that the user chose, or None if they left."""
    return _Picker(ctx, choices).run()


class _Lines(UIControl):
    """Content that depends on its window's width and height."""

    def __init__(self, draw: Callable[[int, int], list[Line]]) -> None:
        self._draw = draw

    def create_content(self, width: int, height: int) -> UIContent:
        lines = self._draw(width, height)
        return UIContent(lines.__getitem__, len(lines))


class _Picker:
    def __init__(self, ctx: Context, choices: list[Choice]) -> None:
        self._ctx, self._all = ctx, choices
        self._found, self._found_for = Choices(choices), ""
        self._selected = self._top = 0
        self._previewed: Choice | None = None
        self._messages: list[NumberedMessage] = []
        self._is_accepted = False  # Enter was pressed, maybe before the query's results were in.
        self._changed = asyncio.Event()
        self._query = Buffer(
            multiline=False, on_text_changed=self._on_typing, read_only=Condition(lambda: self._is_accepted)
        )
        search = BufferControl(self._query, [BeforeInput("Search: ", f"bold {ACCENT}")])
        windows = [
            Window(search, height=1),
            Window(_Lines(self._draw_list), height=self._list_height),
            Window(_Lines(lambda width, _: [rule_line(self._previewed, width)]), height=1),
            Window(_Lines(self._draw_preview)),
            Window(_Lines(self._draw_status), height=1),
        ]
        self._app: Application[ConversationInfo | None] = Application(
            Layout(HSplit(windows)), key_bindings=self._key_bindings(), full_screen=True
        )
        self._app.ttimeoutlen = self._app.timeoutlen = _ESCAPE_SECONDS

    def run(self) -> ConversationInfo | None:
        def start() -> None:
            self._app.create_background_task(self._follow_keys())

        return self._app.run(pre_run=start)

    @property
    def _is_searching(self) -> bool:
        return self._query.text != self._found_for

    @property
    def _choice(self) -> Choice | None:
        choices = self._found.choices
        return choices[min(self._selected, len(choices) - 1)] if choices else None

    def _key_bindings(self) -> KeyBindings:
        keys = KeyBindings()
        for key in ("up", "c-p", "s-tab"):
            keys.add(key)(lambda _: self._move(-1))
        for key in ("down", "c-n", "tab"):
            keys.add(key)(lambda _: self._move(1))
        keys.add("pageup")(lambda _: self._move(-self._list_height()))
        keys.add("pagedown")(lambda _: self._move(self._list_height()))
        keys.add("<bracketed-paste>")(lambda event: self._query.insert_text(re.sub(r"\s+", " ", event.data)))
        keys.add("enter")(lambda _: self._accept())
        for key in ("escape", "c-c", "c-g", "<sigint>"):
            keys.add(key)(lambda _: self._leave(None))
        keys.add("c-d", filter=Condition(lambda: not self._query.text))(lambda _: self._leave(None))
        return keys

    def _on_typing(self, _: Buffer) -> None:
        self._selected = 0
        self._changed.set()

    def _move(self, rows: int) -> None:
        if not self._is_accepted:
            # While a search runs, the move is meant for its results.
            count = len(self._all if self._is_searching else self._found.choices)
            self._selected = max(0, min(self._selected + rows, count - 1))
            self._changed.set()

    def _accept(self) -> None:
        self._is_accepted = True
        self._changed.set()

    def _leave(self, conversation: ConversationInfo | None) -> None:
        if not self._app.is_done:
            self._app.exit(result=conversation)

    async def _follow_keys(self) -> None:
        try:
            while not self._app.is_done:
                await self._take_next_step()
                self._app.invalidate()
        except Exception as error:  # Raise it from `run`, once the terminal is restored.
            if not self._app.is_done:
                self._app.exit(exception=error)

    async def _take_next_step(self) -> None:
        typed, choice = self._query.text, self._choice
        if self._is_searching:
            found = await asyncio.to_thread(self._search, typed)
            if typed == self._query.text:
                self._found, self._found_for = found, typed
                self._selected = max(0, min(self._selected, len(found.choices) - 1))
        elif self._is_accepted and choice:
            self._leave(choice.conversation)
        elif choice is not self._previewed:
            self._messages = await asyncio.to_thread(api.preview, self._ctx, choice) if choice else []
            self._previewed = choice
        else:
            self._is_accepted = False
            self._changed.clear()
            await self._changed.wait()

    def _search(self, typed: str) -> Choices:
        return api.matching_choices(self._ctx, self._all, typed) if typed.strip() else Choices(self._all)

    def _list_height(self) -> int:
        return max(1, min(len(self._all), (self._app.output.get_size().rows - 3) // 2))

    def _draw_list(self, width: int, height: int) -> list[Line]:
        choices, selected = self._found.choices, self._choice
        if not choices:
            return [[(FAINT, "  No conversation matches.")]]
        at = min(self._selected, len(choices) - 1)
        self._top = max(0, at - height + 1, min(self._top, at, len(choices) - height))
        visible = choices[self._top : self._top + height]
        return [choice_line(choice, choice is selected, self._found.highlighter, width) for choice in visible]

    def _draw_preview(self, width: int, height: int) -> list[Line]:
        if not self._previewed:
            return []
        return preview_lines(self._previewed, self._messages, self._found.highlighter, width, height)

    def _draw_status(self, width: int, _: int) -> list[Line]:
        count = "Searching…" if self._is_searching else pluralize(len(self._found.choices), "conversation")
        notes = [*self._ctx.notes, *self._found.notes]  # This screen hides the notes that were printed before it.
        return [[(FAINT, fit(" · ".join([count, *(notes or [_KEYS])]), width))]]
