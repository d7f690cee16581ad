"""The command that reopens a conversation in its own app: as text for a shell, or run without one."""

import os
import re
import shlex

from msgspec import Struct

from chronicle.errors import ChronicleError
from chronicle.model import ConversationInfo
from chronicle.paths import canonical, is_native_windows
from chronicle.sources import registry

_LINKS = {"chatgpt": "https://chatgpt.com/c/{id}", "claude-ai": "https://claude.ai/chat/{id}"}
_SAFE_ID = re.compile(r"\w[\w.:@+-]*")  # It comes from a file that we don't control, and must not pass for an option.
_SPECIAL_TO_CMD = re.compile(r'["%!^&|<>()\r\n]')


class Launch(Struct, frozen=True):
    """A program with its arguments, or a link alone."""

    arguments: tuple[str, ...]
    folder: str = ""  # Where to run it. Empty for the working folder.
    host: str = ""  # The machine that has the conversation. Empty for this one.

    @property
    def is_link(self) -> bool:
        return self.arguments[0].startswith("https://")

    @property
    def command(self) -> str:
        """The text to paste into a shell: PowerShell on Windows, or for a conversation of a Windows machine."""
        for_powershell = os.name == "nt" or (bool(self.host) and is_native_windows(canonical(self.folder)))
        quote = _powershell_quote if for_powershell else shlex.quote
        command = self.arguments[0] if self.is_link else " ".join(map(quote, self.arguments))
        if not self.folder or not self.folder.isprintable():
            return command
        folder = f"./{self.folder}" if self.folder.startswith("-") else self.folder
        return f"cd {quote(folder)}{';' if for_powershell else ' &&'} {command}"


def resume_launch(conversation: ConversationInfo) -> Launch | None:
    """What reopens the conversation, or None if its app has no such command or has deleted it."""
    name, folder = conversation.external_id, conversation.folder
    if conversation.source in _LINKS:
        return Launch((_LINKS[conversation.source].format(id=name),)) if _SAFE_ID.fullmatch(name) else None
    app = registry.APPS.get(conversation.source)
    if not app or not app.resume or _is_transcript_gone(conversation):
        return None
    origin = "" if folder.host else conversation.origin
    name = app.resume_id(name, origin)
    program, *words = (word.format(id=name) for word in app.resume.split())
    arguments = (program, *app.resume_options(origin), *words)
    return Launch(arguments, folder.path, folder.host) if _SAFE_ID.fullmatch(name) else None


def resume_command(conversation: ConversationInfo) -> str:
    """A shell command or link that reopens the conversation, or "" if there is none."""
    launch = resume_launch(conversation)
    return launch.command if launch else ""


def run(launch: Launch) -> int:
    """Give the terminal to the app until it ends, and return its exit status as a shell would."""
    import signal
    import subprocess
    import webbrowser

    if launch.is_link:
        if not webbrowser.open(launch.command):
            raise ChronicleError(f"No browser could be started. Open {launch.command} yourself.")
        return 0
    if launch.host:
        raise ChronicleError(f"This conversation is on {launch.host}. Run this there: {launch.command}")
    if launch.folder and not (os.path.isabs(launch.folder) and os.path.isdir(launch.folder)):
        raise ChronicleError(
            f"This conversation's folder, {launch.folder}, is gone. "
            f"Create it again, or try this in another folder: {Launch(launch.arguments).command}"
        )
    arguments = [_find_program(launch), *launch.arguments[1:]]
    # Some apps trust PWD over their working folder.
    env = os.environ | ({"PWD": launch.folder} if launch.folder else {})
    # Ctrl-C is for the app. Unlike SIG_IGN, a handler is not inherited.
    handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        status = subprocess.call(arguments, cwd=launch.folder or None, env=env)
    finally:
        signal.signal(signal.SIGINT, handler)
    return 128 - status if status < 0 else status


def _find_program(launch: Launch) -> str:
    """Return its full path, which on Windows may be that of npm's `.cmd` file."""
    import shutil

    name = launch.arguments[0]
    # The working folder may be a stranger's repository, so the PATH's relative entries don't count.
    program = shutil.which(name, path=os.pathsep.join(filter(os.path.isabs, os.get_exec_path())))
    if not program:
        raise ChronicleError(f"The `{name}` command is not on the PATH. Install it, and then run: {launch.command}")
    if not os.path.isabs(program):  # On Windows, Python 3.11 always looks in the working folder first.
        raise ChronicleError(f"{program} is in the working folder, so it isn't run. Start from another folder.")
    # Windows runs such a file through cmd.exe, which takes these characters as commands however they are quoted.
    if program.lower().endswith((".cmd", ".bat")) and any(map(_SPECIAL_TO_CMD.search, launch.arguments)):
        raise ChronicleError(f"{program} can't be given this text safely. Start `{name}` yourself, and paste it in.")
    return program


def _is_transcript_gone(conversation: ConversationInfo) -> bool:
    if conversation.folder.host:  # Another machine's files can't be checked from here.
        return False
    return not os.path.isfile(conversation.origin) or os.path.getsize(conversation.origin) == 0


def _powershell_quote(word: str) -> str:
    if re.fullmatch(r"[\w.:\\/=-]+", word):
        return word
    # PowerShell also takes typographic quotes for single quotes, and escapes each kind by doubling it.
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"
