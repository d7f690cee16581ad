"""Failures that were foreseen. Each message names the cause and the mend; anything else is a crash."""


class ChronicleError(Exception):
    """Read by a person on stderr (exit 1), or by an agent as a tool error."""


class UsageError(ChronicleError):
    """An argument can't be understood. The command line exits 2."""


class NotFoundError(ChronicleError):
    """A name matches no conversation, or several."""


class UnreadableError(ChronicleError):
    """A file is not what its reader expects. A sync or import reports it as a problem and carries on."""


class ArchiveError(ChronicleError):
    """The archive is damaged, too new, busy or can't be written."""


class UnwritableError(ArchiveError):
    """The disk is full or the archive read-only. What is stored may still be read."""


def describe_error(error: ChronicleError | OSError) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"Can't use {error.filename}: {error.strerror}. Check the path, its permissions and the free space."
    return str(error)
