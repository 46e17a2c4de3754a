"""What a task's setup changed stays, and the same work meets the same conditions."""

import difflib

import pytest

SETTINGS = "version = dev\n" + "unchanged\n" * 10 + "flags = none\n"


def patch_of(path, old, new):
    lines = difflib.unified_diff(
        old.splitlines(keepends=True), new.splitlines(keepends=True), f"a/{path}", f"b/{path}"
    )
    return "".join(lines)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        # The submitter and the setup changed the same line, and then different ones.
        (SETTINGS, SETTINGS.replace("dev", "2"), ("2", "none")),
        (SETTINGS, SETTINGS.replace("none", "all"), ("1", "all")),
        # This patch was made after the setup had run.
        ("version = 1\nunchanged\n", "version = 3\nunchanged\n", ("3", "none")),
    ],
)
def test_a_patch_may_touch_a_file_that_the_setup_changes(cart, old, new, expected):
    cart.write({"project/settings": SETTINGS})
    cart.tests["setup"] = "sed -i s/dev/1/ settings"
    cart.tests["command"] = f"cat settings; {cart.tests['command']}"
    fix = patch_of("cart.py", cart.starting, cart.solved)
    assert cart.letters(fix + patch_of("settings", old, new)) == "PPP"
    assert f"version = {expected[0]}\n" in cart.read("test-output")
    assert f"flags = {expected[1]}\n" in cart.read("test-output")


def test_hash_seed_time_zone_and_locale_are_fixed(cart):
    show = "import locale, sys, time; print(sys.flags.hash_randomization, time.tzname[0], "
    show += "locale.setlocale(locale.LC_ALL, str()))"
    cart.tests["command"] = f"python -c '{show}'; {cart.tests['command']}"
    cart.grade({"cart.py": cart.solved})
    assert cart.read("test-output").startswith("0 UTC C.UTF-8\n")
