import pytest
from hypothesis import given
from hypothesis import strategies as st

from chronicle.activity.diagnostics import output_lines
from chronicle.activity.errors import error_lines
from chronicle.activity.signatures import signatures
from chronicle.text.words import vocabulary

# The recorded output, the same failure on another day, and a similar but different failure.
FAILURES = {
    "python": ("E   KeyError: 'sku'", "Traceback (most recent call last):\n  x\nKeyError: 'sku'", "KeyError: 'sku_id'"),
    "longer message": ("ValueError: bad price list", "ValueError: bad price list", "ValueError: bad price"),
    "assertion": ("E  AssertionError: assert 3 == 1", "AssertionError: assert 3 == 1", "AssertionError: assert 4 == 0"),
    "no message": (
        "    assert cart.total\nAssertionError",
        'File "/b/t.py", line 9\n    assert cart.total\nAssertionError',
        'File "/b/t.py", line 9\n    assert user.name\nAssertionError',
    ),
    "status": (
        "HTTPError: 404 Client Error: for url: https://a.example/1",
        "HTTPError: 404 Client Error: for url: https://b.example/2",
        "HTTPError: 401 Client Error: for url: https://a.example/1",
    ),
    "node": (
        "Error: connect ECONNREFUSED 127.0.0.1:5432\n    at TCP (node:net:1555:16)",
        "Error: connect ECONNREFUSED 10.0.0.7:6543\n    at TCP (node:net:1611:9)",
        "Error: connect ETIMEDOUT 127.0.0.1:5432\n    at TCP (node:net:1555:16)",
    ),
    "module": (
        "Error: Cannot find module '@shop/ui'",
        "Error: Cannot find module '@shop/ui'\nRequire stack:\n- /x/y.js",
        "Error: Cannot find module '@shop/db'",
    ),
    "relative module": (
        "Error: Cannot find module './cart'",
        "Error: Cannot find module './cart'",
        "Error: Cannot find module './user'",
    ),
    "npm": (
        "npm error code ERESOLVE\nnpm error ERESOLVE unable to resolve dependency tree\nnpm error A complete log",
        "npm ERR! code ERESOLVE\nnpm ERR! ERESOLVE unable to resolve dependency tree",
        "npm error code E404\nnpm error 404 Not Found\nnpm error A complete log",
    ),
    "tsc": (
        "src/a.ts(4,7): error TS2322: Type 'string' is not assignable to type 'number'.",
        "web/b.ts:90:1 - error TS2322: Type 'string' is not assignable to type 'number'.",
        "src/a.ts(4,7): error TS2322: Type 'string' is not assignable to type 'Money'.",
    ),
    "late difference": (
        "TypeError: Cannot read properties of undefined (reading 'map')",
        "Uncaught TypeError: Cannot read properties of undefined (reading 'map')",
        "TypeError: Cannot read properties of undefined (reading 'id')",
    ),
    "rustc": (
        "error[E0382]: borrow of moved value: `cart`\n --> src/a.rs:4:5\nerror: could not compile `shop`",
        "error[E0382]: borrow of moved value: `cart`\n --> src/b.rs:9:1\nerror: could not compile `shop`",
        "error[E0425]: cannot find value `cart`\n --> src/a.rs:4:5\nerror: could not compile `shop`",
    ),
    "rust panic": (
        "thread 'main' panicked at src/a.rs:4:5:\nattempt to divide by zero",
        "thread 'worker' panicked at src/b.rs:77:1:\nattempt to divide by zero\nnote: run with RUST_BACKTRACE",
        "thread 'main' panicked at src/a.rs:4:5:\nattempt to add with overflow\nnote: run with RUST_BACKTRACE",
    ),
    "go": (
        "# shop\n./main.go:12:2: undefined: NewCart",
        "# shop/cmd\ncmd/run.go:80:9: undefined: NewCart",
        "# shop\n./main.go:12:2: undefined: NewUser",
    ),
    "java": (
        'Exception in thread "main" java.lang.IllegalStateException: Pool closed\n\tat a.B.c(B.java:4)',
        "Caused by: java.lang.IllegalStateException: Pool closed\n\tat a.B.c(B.java:71)",
        "java.lang.IllegalStateException: Pool full\n\tat a.B.c(B.java:4)",
    ),
    "ruby": (
        "app/a.rb:4:in `x': undefined method `sku' for nil (NoMethodError)",
        "/srv/app/a.rb:19:in `x': undefined method `sku' for nil (NoMethodError)",
        "app/a.rb:4:in `x': undefined method `name' for nil (NoMethodError)",
    ),
    "linker": (
        "a.c:(.text+0x1f): undefined reference to `sqrt'\ncollect2: error: ld returned 1 exit status",
        "a.c:(.text+0x9a): undefined reference to `sqrt'\ncollect2: error: ld returned 1 exit status",
        "a.c:(.text+0x1f): undefined reference to `zlib'\ncollect2: error: ld returned 1 exit status",
    ),
    "shell": ("bash: line 1: pnpm: command not found", "zsh: command not found: pnpm", "bash: yarn: command not found"),
    "logged": (
        "2026-03-01 10:00:07,113 ERROR [worker-1] job 4f9c2d1e88 timed out after 30.2s",
        "Sep 30 23:11:59 ERROR [worker-7] job a81b77c0de timed out after 61s",
        "2026-03-01 10:00:07,113 ERROR [worker-1] job 4f9c2d1e88 was cancelled",
    ),
    "windows, in colour": (
        "\x1b[31merror\x1b[0m: can't open C:\\Users\\dev\\shop\\a.db: locked\r\n",
        "error: can't open /home/dev/shop/a.db: locked",
        "error: can't open /home/dev/shop/a.db: corrupt",
    ),
}


def matches(error_text, output):
    return [
        signature
        for signature in signatures(error_text)
        if signature.may_be_in(output.lower()) and signature.lines_in(output_lines(output), failed=True)
    ]


@pytest.mark.parametrize(("recorded", "again", "other"), FAILURES.values(), ids=FAILURES)
def test_a_failure_matches_its_repeat_but_not_a_similar_one(recorded, again, other):
    assert not matches(other, recorded)
    indexed = set(vocabulary(recorded).decode().lower().split())
    assert any(indexed.issuperset(each.index_words) for each in matches(again, recorded))


@pytest.mark.parametrize("name", ["npm", "tsc", "go", "java", "ruby", "linker", "rust panic", "windows, in colour"])
def test_the_index_gets_the_error_however_much_output_follows(name):
    recorded, again, _ = FAILURES[name]
    assert matches(again, "\n".join(error_lines(recorded + "\ncleaning\nup\nthe\nfolder", failed=True)))


def test_source_code_and_healthy_output_have_no_error_lines():
    assert error_lines("    except KeyError:\nraise ValueError\n# TypeError: old\n4 passed; 0 failed\n0 errors") == []


@given(st.text("aE:/\\.1 \n'rror(", max_size=80) | st.text(max_size=40))
def test_any_text_has_signatures_and_a_single_line_matches_itself(error_text):
    found = signatures(error_text)
    if found and len(error_text.strip().splitlines()) == 1 and error_text.isascii():
        assert matches(error_text, error_text)


@pytest.mark.parametrize(
    "text",
    [
        "[lint] ERROR task failed",
        "FAIL\tshop/cart [build failed]",
        "error Command failed with exit code 2.",
        "BUILD FAILED in 7s",
        "Process completed with exit code 1.",
        "=== 2 failed, 10 passed in 1.52s ===",
        "Error: Should be true",
        "Exit code 1",
        "Failed to fetch rates: no route\nok\tshop/tax\t0.1s\nFAIL",
        "ok\tshop/tax\t0.1s\nCreated a cart\nFAIL\n[test] ERROR task failed",
    ],
)
def test_a_summary_names_no_error(text):
    assert signatures(text) == []


@pytest.mark.parametrize(
    ("output", "error"),
    [
        ("failed to commit: exit status 128", "failed to commit: exit status 128"),
        ("file not found", "file not found"),
        ("Exit code 1\nDatei fehlt", "Datei fehlt"),
        ("unknown flag: --all\nUsage: x [flags]\nFlags:\nshows no color\n-q  quiet", "unknown flag: --all"),
        ("--- FAIL: TestTotal (0.1s)\nError: Not equal: 1\nFAIL", "--- FAIL: TestTotal (0.1s)"),
        ("a_test.go:4: got 2 (cached)\n--- FAIL: TestTotal (0.1s)", "--- FAIL: TestTotal (0.1s)"),
        ("Error: bad flag: -x\nStopped due to an error: bad flag: -x", "Error: bad flag: -x"),
    ],
)
def test_the_error_is_picked_from_among_help_and_summaries(output, error):
    assert [each.line for each in signatures(output)] == [error]
