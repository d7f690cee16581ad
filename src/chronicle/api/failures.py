"""Whether a command failed. A hook asks after every command, so the cheap tests come first, before their imports."""

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from chronicle.model import Outcome

_READERS = ("cat ", "sed -n ", "rg ", "grep ", "head ", "tail ")  # Codex reads files with these, and gives no outcome.
# A program that refuses to start says so first, and often without a word such as "error".
_REFUSALS = ("unknown ", "unrecognized ", "invalid ", "usage: ")
_MAX_COMPLAINT_LINES = 5  # An output this short that says "cannot" or the like is most likely a complaint.


def has_failed(command: str, reported: "Outcome", output: str) -> bool:
    """Whether it failed and said why. The client may have `reported` no outcome, and a pipe hides a failure from it."""
    if reported == "failed":
        return bool(output.removeprefix("Exit code").strip("0123456789 \n"))
    if not any(sign in command for sign in "|;&\n") and (reported == "ok" or command.startswith(_READERS)):
        return False
    from chronicle.activity.errors import failure_lines

    errors, first_line = failure_lines(output), output[:200].lstrip().partition("\n")[0].lower()
    complains = any(words in first_line for words in _REFUSALS) or (
        output.count("\n") < _MAX_COMPLAINT_LINES and failure_lines(output, failed=True) != errors
    )
    if not (complains or errors or "Traceback" in output or re.search(r":\d+:\d+: ", output)):
        return False
    from chronicle.activity.shell import only_prints, working_steps

    if only_prints(command):
        return complains and bool(working_steps(command))  # Any other error in it is that of a file or a log.
    from chronicle.activity.outcomes import real_outcome

    outcome = real_outcome(command, reported, output)
    return outcome == "failed" or (outcome == "unknown" and complains)
