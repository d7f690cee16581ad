"""The commands, grouped like the `api` modules. `cli/main.py` finds the command NAME as `NAME_command`."""
