"""The command that starts this very installation, and will still do so tomorrow."""

import os
import shutil
import sys
import sysconfig
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from msgspec import Struct

from chronicle.errors import ChronicleError
from chronicle.files import make_private_folder

BASE_VARIABLE = "CHRONICLE_BASE_DIR"
RUNTIME_FOLDER = "runtime"
_DISTRIBUTION = "chronicle-mcp-server"
# These move the apps' histories. Desktop apps never see a shell's variables, and Codex doesn't pass them on.
_HISTORY_VARIABLES = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME", "GEMINI_CLI_HOME", "QWEN_HOME")


class Launcher(Struct, frozen=True):
    command: tuple[str, ...]  # Without a subcommand.
    env: dict[str, str] = {}


def base_is_pinned() -> bool:
    """Whether the environment names the base folder, whatever the settings say."""
    return bool(os.environ.get(BASE_VARIABLE, "").strip())


def lasting_launcher(base: Path, *, dry_run: bool = False) -> Launcher:
    """An installation that `uvx` or `pipx run` may throw away is first copied into the base folder."""
    env = {
        name: os.path.abspath(os.path.expanduser(value))
        for name in (BASE_VARIABLE, *_HISTORY_VARIABLES)
        if (value := os.environ.get(name, "").strip())
    }
    try:
        installed = metadata.distribution(_DISTRIBUTION)
    except metadata.PackageNotFoundError:
        raise ChronicleError("Chronicle is not installed, so no app could start it. Run `pip install .`") from None
    packages = Path(str(installed.locate_file("")))
    if _in_a_cache(packages):
        runtime = base / RUNTIME_FOLDER
        if not dry_run:
            _copy_installation(packages, runtime, installed.read_text("RECORD") or "")
        return Launcher(_as_module(_venv_path(runtime, "scripts") / _program("python")), env)
    scripts = [str(file.locate()) for file in installed.files or () if file.name == _program("chronicle")]
    if scripts and os.path.isfile(scripts[0]):
        return Launcher((os.path.abspath(scripts[0]),), env)
    return Launcher(_as_module(Path(sys.executable)), env)


def _program(name: str) -> str:
    return f"{name}.exe" if os.name == "nt" else name


def _as_module(python: Path) -> tuple[str, ...]:
    return (str(python), "-P", "-m", "chronicle")  # -P: a project's own modules must not shadow ours.


def _venv_path(root: Path, name: str) -> Path:
    return Path(sysconfig.get_path(name, "venv", {"base": str(root), "platbase": str(root)}))


def _in_a_cache(packages: Path) -> bool:
    """uv and pipx tag their caches. uv tags every environment as well, so only a tag above that one counts."""
    environment = next((folder for folder in packages.parents if (folder / "pyvenv.cfg").exists()), None)
    return environment is not None and any((folder / "CACHEDIR.TAG").exists() for folder in environment.parents)


def _copy_installation(packages: Path, runtime: Path, contents: str) -> None:
    import venv

    stamp = f"{sys.base_prefix}\n{contents}"
    with suppress(OSError):
        if (runtime / "stamp").read_text(encoding="utf-8") == stamp:
            return
    if runtime.exists() and not (runtime / "stamp").exists():
        raise ChronicleError(f"Chronicle needs {runtime} for a copy of itself. Move that folder away and try again.")
    fresh, stale = runtime.with_suffix(f".new-{os.getpid()}"), runtime.with_suffix(f".old-{os.getpid()}")
    try:
        make_private_folder(fresh)
        venv.create(fresh, symlinks=os.name != "nt")
        shutil.copytree(packages, _venv_path(fresh, "purelib"), copy_function=_link_or_copy, dirs_exist_ok=True)
        (fresh / "stamp").write_text(stamp, encoding="utf-8")
        if runtime.exists():
            runtime.rename(stale)
        fresh.rename(runtime)
    except OSError as error:
        raise ChronicleError(
            f"Can't copy this temporary installation to {runtime}: {error}. "
            "Close the apps that run Chronicle and try again, or install it for good with `uv tool install`."
        ) from error
    finally:
        shutil.rmtree(fresh, ignore_errors=True)
        shutil.rmtree(stale, ignore_errors=True)


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(os.path.realpath(source), target)
    except OSError:
        shutil.copy2(source, target)
