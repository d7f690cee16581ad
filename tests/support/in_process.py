"""Run `chronicle` inside the test's own interpreter, as closely as possible to how a new process would run it.

Starting Python and importing the package takes far longer than most commands do. The environment and the working
folder belong to the whole interpreter, so only the main thread may use this module.
"""

import gc
import io
import logging
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from functools import lru_cache
from unittest.mock import patch

from click.testing import CliRunner

from chronicle.cli.main import main

# These take over the process's streams, or end it.
_PROCESS_COMMANDS = {"hook", "send"}
# These are read once, when Python starts or a library is imported.
_PROCESS_VARIABLES = ("PYTHON", "HF_HOME")
_MARK_IT = "Mark the test with `pytest.mark.process`."

_running_servers = []


@contextmanager
def environment(env, cwd):
    """Use exactly these variables, their time zone and this working folder."""
    assert threading.current_thread() is threading.main_thread(), f"Threads need real processes. {_MARK_IT}"
    before = dict(os.environ)
    _set_variables(env | {name: before[name] for name in before.keys() & {"PYTEST_CURRENT_TEST"}})
    try:
        with chdir(cwd):
            yield
    finally:
        _set_variables(before)


def _set_variables(env):
    # Never clear them all: a server's thread that found HOME unset would fall back on the real home folder.
    os.environ.update(env)
    for name in os.environ.keys() - {name.upper() if os.name == "nt" else name for name in env}:
        if name != "PYTEST_CURRENT_TEST":
            del os.environ[name]
    tempfile.tempdir = None
    if hasattr(time, "tzset"):
        time.tzset()


def clear_module_state():
    """Forget what earlier commands left in the package's modules."""
    caches, dictionaries = _module_state(len(sys.modules))
    for cache in caches:
        cache.cache_clear()
    if not _running_servers:
        for dictionary in dictionaries:
            dictionary.clear()


@lru_cache(maxsize=1)
def _module_state(_module_count):
    """Find bounded caches and `_lower_case` dictionaries.

    Unbounded caches hold constants, such as patterns. The `_loaded` models stay too, since each takes a second to load.
    """
    modules = [module for name, module in sys.modules.copy().items() if name.startswith("chronicle.")]
    found = [item for module in modules for item in vars(module).copy().items()]
    caches = [value for _, value in found if isinstance(value, type(_module_state)) and value.cache_info().maxsize]
    dictionaries = [value for name, value in found if type(value) is dict and re.match("_(?!loaded)[a-z]", name)]
    return caches, dictionaries


@contextmanager
def _as_new_process(args, env, cwd):
    assert not any(name.startswith(_PROCESS_VARIABLES) for name in env), f"Too late for these variables. {_MARK_IT}"
    root = logging.getLogger()
    handlers, level, argv, thresholds = root.handlers[:], root.level, sys.argv, gc.get_threshold()
    older_threads = set(threading.enumerate())
    clear_module_state()
    with environment(env, cwd):
        sys.argv = ["chronicle", *args]
        try:
            yield
        finally:
            for thread in set(threading.enumerate()) - older_threads:
                if not thread.daemon and not _running_servers:  # A server keeps its idle workers.
                    thread.join(60)
            sys.argv, root.handlers = argv, handlers
            root.setLevel(level)
            logging.captureWarnings(False)
            gc.set_threshold(*thresholds)


def _exit_code():
    """Call the entry point. A crash is raised as it is, so that the test shows its traceback."""
    try:
        main()
    except SystemExit as ending:
        return ending.code or 0
    return 0


def run(args, env, cwd, stdin):
    """Run a command to its end, and return what `subprocess.run` would."""
    assert args, f"With no command, it serves on stdio. {_MARK_IT}"
    assert args[0] not in _PROCESS_COMMANDS, f"`{args[0]}` needs its own process. {_MARK_IT}"
    with (
        _as_new_process(args, env, cwd),
        patch.object(signal, "signal"),  # Ctrl-C stays pytest's.
        CliRunner().isolation(stdin) as (stdout, stderr, _),
    ):
        code = _exit_code()
        sys.stdout.flush()
        sys.stderr.flush()
        printed = [re.sub("\r\n?", "\n", stream.getvalue().decode()) for stream in (stdout, stderr)]
    return subprocess.CompletedProcess(args, code, *printed)


@contextmanager
def serving(args, env, cwd, server_class, *, run, stop):
    """Run a command that serves, in a thread. Yield the library's server that it made, and what it printed first.

    The command sets up the server as usual. Where it would call `server_class.run`, `run` is called instead, and
    must return once `stop` is called with the server.
    """
    started, stdout, stderr = Future(), io.StringIO(), io.StringIO()

    def report_and_run(server, *arguments, **options):
        started.set_result(server)
        run(server, *arguments, **options)

    with _as_new_process(args, env, cwd), ThreadPoolExecutor(1) as pool:
        with (
            patch.object(server_class, "run", report_and_run),
            patch.object(signal, "signal"),  # Only the main thread may set a handler.
            redirect_stdout(stdout),
            redirect_stderr(stderr),
        ):
            command = pool.submit(_exit_code)
            command.add_done_callback(lambda _: started.done() or started.set_result(None))
            server = started.result()
        assert server, f"It ended with {command.result()}: {stderr.getvalue()}"
        _running_servers.append(server)
        try:
            yield server, stdout.getvalue()
        finally:
            _running_servers.remove(server)
            stop(server)
            command.result()
            sys.stderr.write(stderr.getvalue())  # The server's log, which pytest shows if the test fails.
        assert "Traceback" not in stderr.getvalue()
