"""The bundle's entry point. uv installs Chronicle from the source that build.py puts beside this file."""

from chronicle.cli.main import serve

if __name__ == "__main__":
    serve()
