import subprocess
import sys

import pytest

from support.home import COMMAND


@pytest.mark.process(commands=[])
@pytest.mark.skipif(sys.platform == "win32", reason="Windows can't delete a folder that is in use")
def test_a_command_works_in_a_folder_that_was_deleted(home):
    home.claude_session("Why do webhooks repeat?", "No key.")
    gone = home.path / "worktree"
    gone.mkdir()
    script = 'rmdir "$PWD" && exec "$0" search webhooks'
    done = subprocess.run(["sh", "-c", script, COMMAND], cwd=gone, env=home.env, capture_output=True, encoding="utf-8")
    assert "Why do webhooks repeat?" in done.stdout, done.stderr
