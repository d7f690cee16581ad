"""Parses Roo Code's tasks with the parser that Cline and its forks share."""

from functools import partial

from chronicle.sources.task_folders import parser as tasks

detect = partial(tasks.detect, source="roo-code")
parse = partial(tasks.parse, source="roo-code")
upgrade = tasks.upgrade
