"""Everything in a home folder but the archive, to compare before and after."""


def snapshot(home):
    paths = (path for path in home.path.rglob("*") if not path.is_relative_to(home.base))
    return {path.relative_to(home.path).as_posix(): path.is_file() and path.read_bytes() for path in paths}
