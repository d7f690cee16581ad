"""Prompts that the user typed while the agent was working.

Claude Code logs each as `enqueue`. It then leaves the queue by `dequeue`, and gets a record of its own; by `popAll`,
back into the input box; or by `remove`, which hands it to the model in mid-turn. In early 2026 nothing else recorded
a removed prompt. Entries are matched by text, not by order: the app's own entries often leave the queue unlogged.
"""

from chronicle.model import Message


class PromptQueue:
    def __init__(self, *, has_dequeued: bool) -> None:
        # The keys of prompts that were taken back or have another record. One may be in the dialogue already, since an
        # early `remove` doesn't say which entry it is about.
        self.withdrawn: set[str] = set()
        self._waiting: list[Message] = []
        self._removed: list[Message] = []  # Handed to the model, and not yet in the dialogue.
        self._placed: list[Message] = []  # Put in the dialogue during this turn.
        self.has_dequeued = has_dequeued

    @property
    def is_empty(self) -> bool:
        """Whether no later record can add or withdraw a prompt that was queued so far."""
        return all(prompt.key in self.withdrawn for prompt in (*self._waiting, *self._removed, *self._placed))

    def enqueue(self, prompt: Message) -> None:
        self._waiting.append(prompt)

    def leave(self, operation: object, text: str, time: float | None) -> None:
        """`text` is that of the entry that leaves, if the record has it."""
        if operation == "dequeue":
            self.has_dequeued = True
        elif operation == "popAll" and text:
            self._withdraw(text, [*self._waiting, *self._removed, *self._placed])
        elif operation == "popAll":
            self._waiting = []
        elif operation == "remove":
            for prompt in [each for each in self._waiting if not text or each.text == text]:
                self._waiting.remove(prompt)
                prompt.time = time or prompt.time
                self._removed.append(prompt)

    def take_removed(self) -> list[Message]:
        """Return the prompts that the model has received since the last call."""
        removed, self._removed = self._removed, []
        self._placed += removed
        return removed

    def note_record(self, text: str, *, starts_turn: bool) -> None:
        """Withdraw the entries that a record with this text repeats."""
        was_queued = self.has_dequeued or not starts_turn
        self._withdraw(text, [*self._removed, *self._waiting, *self._placed] if was_queued else self._waiting)
        if starts_turn:
            self._placed, self.has_dequeued = [], False
            if not was_queued:
                self._waiting = []  # The app was closed before it sent them.

    def _withdraw(self, text: str, entries: list[Message]) -> None:
        """One text may join several entries, a line each."""
        entries = [entry for entry in entries if entry.key not in self.withdrawn]
        same = [entry for entry in entries if entry.text == text][:1]
        joined = (entry for entry in entries if f"\n{entry.text}\n" in f"\n{text}\n")
        self.withdrawn.update(entry.key for entry in same or joined)
