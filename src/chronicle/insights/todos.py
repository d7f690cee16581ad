"""To-dos are found in `progress/`, which handoffs share."""

from chronicle.progress.fate import finished_work
from chronicle.progress.todos import Todo, find_todos

__all__ = ["Todo", "find_todos", "finished_work"]
