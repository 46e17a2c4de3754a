import pytest

from fullpass_formats.control_characters import (
    one_line,
    storable,
    with_controls_marked,
    without_controls,
)


@pytest.mark.parametrize(
    ("clean", "expected"),
    [
        (storable, "\x1b[31mé\ufffd\ufffd\x9b\t\r\n😀"),
        (with_controls_marked, "\ufffd[31mé" + 6 * "\ufffd" + "😀"),
        (without_controls, "é\t\n😀"),
        (one_line, "[31mé 😀"),
    ],
)
def test_each_way_of_cleaning(clean, expected):
    assert clean("\x1b[31mé\0\ud800\x9b\t\r\n😀") == expected
