"""What `exclude_sources` and `exclude_projects` in settings.toml keep out of the archive."""

from chronicle.archive import projects
from chronicle.model import Conversation
from chronicle.settings import Settings


def exclusions_are_unreadable(settings: Settings) -> bool:
    """Whether settings.toml is damaged and mentions exclusions. Any conversation might then be an excluded one."""
    return "exclude" in settings.unreadable_options


def is_excluded(conversation: Conversation, settings: Settings) -> bool:
    options = settings.options
    if conversation.source in options.exclude_sources:
        return True
    if not options.exclude_projects or not conversation.folder:
        return False
    folder = projects.inspect(conversation.folder, conversation.remote, on_disk=not conversation.host)
    return any(projects.matching([folder], project, str(settings.base)) for project in options.exclude_projects)
