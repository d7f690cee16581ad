"""One module for each command, which it defines as `command`. A module is imported only when it is run."""
