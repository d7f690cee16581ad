"""The commands, grouped like the `api` modules. `cli/group.py` finds the command NAME as `NAME_command`."""
