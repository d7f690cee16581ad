import json
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib import metadata
from pathlib import Path

import pytest

import chronicle

ROOT = Path(__file__).resolve().parents[1]
MANIFESTS = ("mcpb/manifest.json", ".claude-plugin/plugin.json", ".codex-plugin/plugin.json", "gemini-extension.json")


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def test_the_version_is_the_same_everywhere():
    server = json.loads(read("server.json"))
    versions = {
        metadata.version("chronicle-mcp-server"),
        server["version"],
        *(package["version"] for package in server["packages"]),
        *(json.loads(read(manifest))["version"] for manifest in MANIFESTS),
        *(found for page in ROOT.glob("docs/*.md") for found in re.findall(r"server-([\d.]+)-py3", read(page))),
    }
    assert versions == {chronicle.__version__}


def test_ci_runs_every_python_that_the_package_claims():
    classifiers = tomllib.loads(read("pyproject.toml"))["project"]["classifiers"]
    claimed = re.findall(r"Python :: (3\.\d+)", "\n".join(classifiers))
    assert json.loads(re.search(r"python: (\[.*\])", read(".github/workflows/ci.yml"))[1]) == claimed


def test_the_bundle_asks_for_no_system_python_since_uv_brings_its_own():
    manifest = json.loads(read("mcpb/manifest.json"))
    assert (manifest["server"]["type"], manifest["compatibility"].get("runtimes")) == ("uv", None)


@pytest.mark.process
@pytest.mark.skipif(not shutil.which("mcpb"), reason="needs mcpb (npm install --global @anthropic-ai/mcpb)")
def test_the_bundle_contains_all_of_the_code_and_its_entry_point_serves(tmp_path):
    subprocess.run([sys.executable, ROOT / "mcpb/build.py", tmp_path / "c.mcpb"], check=True, capture_output=True)
    with zipfile.ZipFile(tmp_path / "c.mcpb") as bundle:
        packed = set(bundle.namelist())
        entry_point = bundle.extract(json.loads(bundle.read("manifest.json"))["server"]["entry_point"], tmp_path)

    sources = [path for path in ROOT.glob("src/**/*") if path.is_file() and "__pycache__" not in path.parts]
    assert {path.relative_to(ROOT).as_posix() for path in sources} | {"pyproject.toml"} <= packed
    subprocess.run([sys.executable, ROOT / ".github/lists_tools.py", sys.executable, entry_point], check=True)
