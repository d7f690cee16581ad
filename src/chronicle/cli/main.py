"""The entry points. A hook runs after every command of an agent's, so nothing slow is imported here."""

import atexit
import gc
import io
import os
import sys


def main() -> None:
    if sys.platform == "win32":
        from chronicle.cli.windows_streams import replace_redirected_streams

        replace_redirected_streams()
        # Windows would otherwise prefer a `git.exe` in the working folder, which may be a stranger's repository.
        os.environ["NoDefaultCurrentDirectoryInExePath"] = "1"  # noqa: SIM112
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    # At its default threshold, garbage collection takes a large share of the time spent importing and syncing.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)  # This skips one more collection at exit.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start a thread for every core.
    match sys.argv[1:]:
        case ["hook"]:
            _run_hook(None)
        case ["hook", "--base-dir", base_dir]:
            _run_hook(base_dir)
    from chronicle.cli.group import chronicle

    # On Windows, Click would otherwise expand a query such as `retr*` into file names.
    chronicle(prog_name="chronicle", windows_expand_args=False)


def _run_hook(base_dir: str | None) -> None:
    """Click alone would take longer to load than a hook may take in all. So would Python's cleaning up at exit."""
    from chronicle.hooks.run import run_hook

    try:
        run_hook(base_dir)
    finally:
        os._exit(0)


def serve() -> None:
    """The `chronicle-mcp-server` script, which always serves, whatever its arguments."""
    sys.argv[1:] = ["serve"]
    main()
