"""Measure masking's misses, false alarms, speed and worst-case scaling. Run `python benchmarks/masking.py`."""

import json
import random
import re
import string
import sys
import sysconfig
import time
import tomllib
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics

from chronicle.text.masking import mask

ALPHANUMERIC = string.ascii_letters + string.digits
ALPHABETS = {
    "a": ALPHANUMERIC,
    "b": ALPHANUMERIC + "+/",
    "w": ALPHANUMERIC + "-_",
    "h": "0123456789abcdef",
    "u": string.ascii_uppercase + "234567",
    "d": string.digits,
}
DRAWS = 20  # Each sample is tried with this many random values, and must pass with all of them.
LEAK_CHARS = 6  # A secret is missed if this many of its characters survive in a row.
MESSAGE_CHARS = 2000
# Near-misses that would take quadratic time if a pattern could scan without bound.
WORST_CASES = [
    *("password=", "password: '", 'token="\\', "key=a1", "pass ", "secret>", "://a:", "curl -u ", "mysql ", "cookie:"),
    *(
        "bearer -",
        "sk-",
        "-eyJ",
        "hvs.",
        "SG.",
        "authorization:",
        "PRIVATE KEY-----",
        "-END PRIVATE KEY-----",
        "パスワード：",
    ),
]


def fill_slots(sample: str, rng: random.Random) -> str:
    """Replace the slots that masking.toml describes with random characters."""

    def noise(slot: re.Match[str]) -> str:
        return "".join(rng.choices(ALPHABETS[slot[1]], k=int(slot[2])))

    return re.sub(r"«(\w)(\d+)»", noise, sample).replace("«-»", "-" * 5)


def is_missed(marked: str) -> bool:
    masked = mask(re.sub("[⟦⟧]", "", marked))
    secrets = re.findall("⟦(.*?)⟧", marked)
    return any(secret[n : n + LEAK_CHARS] in masked for secret in secrets for n in range(len(secret) - LEAK_CHARS + 1))


def is_changed(text: str) -> bool:
    return mask(text) != text


def report(title: str, wrong: list[str], total: int) -> None:
    print(f"{title}: {len(wrong)} of {total:,}")
    for text in wrong if "--verbose" in sys.argv else ():
        print(f"    {text[:110]!r}")


def measure_labelled_set() -> None:
    samples = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    rng = random.Random(0)
    for title, name, is_wrong in (("Missed", "secrets", is_missed), ("False alarms", "harmless", is_changed)):
        wrong = [sample for sample in samples[name] if any(is_wrong(fill_slots(sample, rng)) for _ in range(DRAWS))]
        report(title, wrong, len(samples[name]))


def read_standard_library() -> list[str]:
    root = Path(sysconfig.get_path("stdlib"))
    left_out = {"site-packages", "dist-packages", "test", "idle_test"}  # The tests are full of made-up passwords.
    files = [path for path in sorted(root.rglob("*.py")) if not left_out & set(path.relative_to(root).parts)]
    return [path.read_text(encoding="utf-8", errors="replace") for path in files]


def cpu_seconds(work: Callable[[str], object], texts: list[str]) -> float:
    def once() -> float:
        start = time.process_time()
        for text in texts:
            work(text)
        return time.process_time() - start

    return min(once() for _ in range(3))


def measure_speed(title: str, text: str, size: int) -> None:
    messages = [text[start : start + size] for start in range(0, len(text), size)]
    taken = cpu_seconds(mask, messages)
    baseline = cpu_seconds(json.loads, [json.dumps({"text": message}) for message in messages])
    rate, microseconds = len(text.encode()) / taken / 1e6, taken / len(messages) * 1e6
    print(f"{title}: {taken / baseline:.1f}x json.loads ({rate:.0f} MB/s, {microseconds:.1f} µs a message)")


def measure_growth() -> None:
    def growth(fragment: str) -> float:
        small, large = (fragment * (size // len(fragment)) for size in (20_000, 80_000))
        return cpu_seconds(mask, [large]) / cpu_seconds(mask, [small] * 4)

    worst, fragment = max((growth(fragment), fragment) for fragment in WORST_CASES)
    print(f"Worst-case text at 4x the length: at worst {worst:.1f}x the time per byte ({fragment!r} repeated)")


def main() -> None:
    measure_labelled_set()
    files = read_standard_library()
    pairs = [pair for text in files for pair in zip(text.split("\n"), mask(text).split("\n"), strict=True)]
    report(
        "Lines changed in the standard library", [line.strip() for line, masked in pairs if line != masked], len(pairs)
    )
    prose = "".join(topics.values()) * 10
    measure_speed("Code", "".join(files), MESSAGE_CHARS)
    measure_speed("Prose", prose, MESSAGE_CHARS)
    measure_speed("Short messages", prose, 60)
    measure_growth()


if __name__ == "__main__":
    main()
