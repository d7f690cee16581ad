"""Prompts that the user typed while the agent was working.

Claude Code logs each as `enqueue`. It then leaves the queue by `dequeue`, and gets a record of its own; by `popAll`,
back into the input box; or by `remove`, which hands it to the model in mid-turn. In early 2026 nothing else recorded
a removed prompt. Entries are matched by text, not by order: the app's own entries often leave the queue unlogged.
"""

from chronicle.model import Message


class PromptQueue:
    def __init__(self) -> None:
        self._waiting: list[Message] = []
        self._removed: list[Message] = []  # Handed to the model, and not yet in the dialogue.
        self._placed: list[Message] = []  # Put in the dialogue during this turn.
        self._has_dequeued = False

    def enqueue(self, prompt: Message) -> None:
        self._waiting.append(prompt)

    def leave(self, operation: object, text: str, time: float | None) -> None:
        """Only later versions give the text of the entry that leaves."""
        if operation == "dequeue":
            self._has_dequeued = True
        elif operation == "popAll":
            self._waiting = []
        elif operation == "remove":
            for prompt in [each for each in self._waiting if not text or each.text == text]:
                self._waiting.remove(prompt)
                prompt.time = time or prompt.time
                self._removed.append(prompt)

    def take_removed(self) -> list[Message]:
        """Return the prompts that the model has received, and that no other record has."""
        removed, self._removed = self._removed, []
        self._placed += removed
        return removed

    def note_record(self, text: str, *, starts_turn: bool) -> None:
        """Forget the entries that a record with this text repeats. One record may join several, a line each."""
        was_queued = self._has_dequeued or not starts_turn
        # A `remove` may have been about another entry, so a prompt that is placed already can still get its record.
        entries = [*self._removed, *self._waiting, *self._placed] if was_queued else self._waiting
        repeated = [entry for entry in entries if entry.text == text][:1]
        for entry in repeated or [entry for entry in entries if f"\n{entry.text}\n" in f"\n{text}\n"]:
            entry.text = ""
        if starts_turn:
            self._placed, self._has_dequeued = [], False
            if not was_queued:
                self._waiting = []  # The app was closed before it sent them.
