"""Reading a stored conversation's commits and pull requests."""

from chronicle.activity.git import GitWork, git_work, is_git_call, may_make_git_work
from chronicle.archive.reading import Archive
from chronicle.model import ConversationInfo

_TURNS_TO_NAME_A_QUIET_COMMIT = 10


def made_by(archive: Archive, conversation: ConversationInfo) -> GitWork:
    """Tool output is most of a conversation, so it is read only where a call may have made something."""
    if not (turns := [call.turn for call in archive.messages(conversation, wanted=may_make_git_work)]):
        return GitWork()
    last = turns[-1] + _TURNS_TO_NAME_A_QUIET_COMMIT
    calls = archive.messages(conversation, turns[0], last, tool_output=True, wanted=is_git_call)
    return git_work(calls, conversation.folder.path)
