"""Whether the run that passed really ran the test that had failed."""

import pytest

from chronicle.api.recall import fixes
from chronicle.render.recall import fixes_json
from support.transcripts import Assistant, Edit, Run
from support.work import SHOP

FIX = Edit(f"{SHOP}/src/app.x", "value = old_one", "value = new_one")
PYTEST = Run("pytest", "tests/test_fee.py .\nFAILED tests/test_user.py::test_create - ValueError: bad email", True)
JEST = Run("npx jest", "FAIL src/cart.test.js\n  ● cart › renders\n\n    TypeError: a is not a function", True)
GRADLE = Run("./gradlew test", "CartTest > addsVat() FAILED\n    AssertionFailedError at CartTest.java:21", True)
MAVEN = Run("mvn test", "[ERROR] shop.CartTest.addsVat -- Time elapsed: 0.1 s <<< FAILURE!\nBUILD FAILURE", True)
GO = Run("go test -v ./...", "--- FAIL: TestTotal (0.01s)\nFAIL", True)
DEFINITION = "def test_create():\n    assert create('a@b')"


def attempt(history, failure, *steps):
    history.add("Red", failure, *steps)
    (hit,) = fixes_json(fixes(history.context(), failure.output))["hits"]
    return hit


@pytest.mark.parametrize(
    ("failure", "rerun"),
    [
        (PYTEST, Run("pytest -v tests/test_order.py", "tests/test_order.py::test_create PASSED")),
        (PYTEST, Run("pytest tests/test_fee.py", "1 passed")),
        (PYTEST, Run("pytest tests/test_order.py -k create", "1 passed")),
        (PYTEST, Run("pytest tests/orders/ -k create", "1 passed")),
        (PYTEST, Run("pytest tests/test_user.py::test_delete", "1 passed")),
        (PYTEST, Run("pytest --deselect tests/test_user.py::test_create -k create", "1 passed")),
        (JEST, Run("npx jest src/user.test.js --verbose", "PASS src/user.test.js\n  ✓ renders (3 ms)")),
        (GRADLE, Run("./gradlew test --tests OrderTest.addsVat", "BUILD SUCCESSFUL")),
        (MAVEN, Run("mvn test -Dtest=CartTest#addsFees", "BUILD SUCCESS")),
        (MAVEN, Run("mvn test -DskipTests", "BUILD SUCCESS")),
        (GO, Run("go test -v ./...", "--- SKIP: TestTotal (0.00s)\nPASS")),
    ],
)
def test_a_run_that_leaves_the_test_out_confirms_nothing(history, failure, rerun):
    hit = attempt(history, failure, FIX, rerun)
    assert (hit["verdict"], [step["kind"] for step in hit["steps"]]) == ("not_retried", ["edit"])


@pytest.mark.parametrize(
    ("failure", "rerun"),
    [
        (PYTEST, Run("pytest tests/test_user.py -k create", "1 passed")),
        (PYTEST, Run("pytest tests/test_user.py::test_create", "1 passed")),
        (PYTEST, Run("pytest tests/test_fee.py tests/test_user.py", "2 passed")),
        (JEST, Run("npx jest src/cart.test.js", "PASS src/cart.test.js")),
        (GRADLE, Run("./gradlew test --tests shop.CartTest", "BUILD SUCCESSFUL")),
        (MAVEN, Run("mvn test -Dtest=CartTest#addsVat", "BUILD SUCCESS")),
    ],
)
def test_a_run_that_selects_the_test_confirms_the_fix(history, failure, rerun):
    assert attempt(history, failure, FIX, rerun)["verdict"] == "passed"


@pytest.mark.parametrize(
    "removal",
    [
        Edit(f"{SHOP}/tests/test_user.py", DEFINITION, ""),
        Edit(f"{SHOP}/tests/test_user.py", DEFINITION, f"@pytest.mark.skip\n{DEFINITION}"),
        Run("git rm tests/test_user.py"),
    ],
)
def test_removing_or_skipping_the_test_is_no_fix(history, removal):
    why = "It is hard to set up, so I'll remove it."
    hit = attempt(history, PYTEST, Assistant(why), removal, Run("pytest", "1 passed"))
    assert (hit["verdict"], hit["certain"], hit["conclusion"]["text"]) == ("test_removed", False, why)


def test_a_test_that_only_moved_was_run(history):
    move = [Edit(f"{SHOP}/tests/test_user.py", DEFINITION, ""), Edit(f"{SHOP}/tests/test_new.py", "", DEFINITION)]
    assert attempt(history, PYTEST, FIX, *move, Run("pytest", "2 passed"))["verdict"] == "passed"
