"""The secret that a hub and its machines share."""

import os
import re

from chronicle.errors import ChronicleError

VARIABLE = "CHRONICLE_TOKEN"

_LEAST_CHARS = 32


def from_environment() -> str:
    token = os.environ.get(VARIABLE, "").strip()
    if not token:
        fault = "is not set"
    elif len(token) < _LEAST_CHARS:
        fault = "is too short"
    elif not re.fullmatch(r"[ -~]+", token):
        fault = "holds a character that HTTP can't carry"
    else:
        return token
    raise ChronicleError(
        f"{VARIABLE} {fault}. The hub and its machines need the same secret, of {_LEAST_CHARS} or more ASCII "
        "characters. `openssl rand -hex 32` makes one."
    )
