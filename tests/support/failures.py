"""An error that was fixed once, for a real client to run into again."""

import sys

from support.transcripts import Run

FIX = "pip install vexmorin-sdk"
ERROR = "ModuleNotFoundError: No module named 'vexmorin'"


def remember_a_fix(home, folder):
    failed = Run("python app.py", f"Traceback (most recent call last):\n{ERROR}", failed=True)
    steps = (failed, Run(FIX, "Successfully installed vexmorin-sdk-1.0"), Run("python app.py", "Listening."))
    home.claude_session("Start the app.", *steps, "It runs.", folder=folder)
    home.run("sync")


def fail_again(client, pipe=""):
    client.home.write(client.folder / "app.py", "import vexmorin\n")
    return client.shell(f"{sys.executable} app.py {pipe}")
