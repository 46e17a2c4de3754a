"""Cohen's kappa against figures worked out on paper."""

import pytest

from fullpass_formats.grades.agreement import cohen_kappa


def test_kappa_discounts_chance():
    # Agreement is 0.7, and chance gives 0.5 * 0.6 + 0.5 * 0.4.
    pairs = ["yy"] * 20 + ["yn"] * 5 + ["ny"] * 10 + ["nn"] * 15
    assert cohen_kappa(map(tuple, pairs)) == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("pairs", "kappa"),
    [(["yy", "nn"], 1), (["yn", "ny"], -1), (["yy", "ny"], 0), (["yy", "yy"], None), ([], None)],
)
def test_kappa_at_its_limits(pairs, kappa):
    assert cohen_kappa(map(tuple, pairs)) == kappa
