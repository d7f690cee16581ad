"""Pack the bundle for Claude Desktop: this folder's manifest and entry point, with the project's own source."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FILES = ("mcpb/manifest.json", "mcpb/server.py", "pyproject.toml", "README.md", "LICENSE")
PACKER = "@anthropic-ai/mcpb@2.1.2"


def packer_command() -> list[str]:
    if installed := shutil.which("mcpb"):
        return [installed]
    if npx := shutil.which("npx"):
        return [npx, "--yes", PACKER]
    sys.exit("Packing needs Node.js: install it, so that npx is on the PATH.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", nargs="?", type=Path, default=ROOT / "dist/chronicle.mcpb")
    bundle = parser.parse_args().bundle.resolve()
    bundle.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as stage:
        for name in FILES:
            shutil.copy(ROOT / name, stage)
        shutil.copytree(ROOT / "src", Path(stage, "src"), ignore=shutil.ignore_patterns("__pycache__"))
        sys.exit(subprocess.call([*packer_command(), "pack", stage, str(bundle)]))  # It validates the manifest first.


if __name__ == "__main__":
    main()
