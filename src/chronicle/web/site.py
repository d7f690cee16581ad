"""What every view is given."""

from msgspec import Struct

from chronicle.archive.privacy import Viewer
from chronicle.settings import Settings
from chronicle.sync.background import BackgroundSync


class Site(Struct, frozen=True):
    settings: Settings
    viewer: Viewer
    read_only: bool
    sync: BackgroundSync | None
