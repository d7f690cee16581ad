"""Record everything in a home folder except the base folder, to compare it before and after a change."""


def snapshot(home):
    paths = (path for path in home.path.rglob("*") if not path.is_relative_to(home.base))
    return {path.relative_to(home.path).as_posix(): path.is_file() and path.read_bytes() for path in paths}
