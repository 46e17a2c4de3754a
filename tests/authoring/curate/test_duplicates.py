"""Duplicate removal agrees with comparing all pairs."""

import random
from fractions import Fraction
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from authoring.curate import duplicates
from authoring.curate.duplicates import find_originals


def assert_as_brute_force(sets):
    originals = find_originals([" ".join(f"w{word}" for word in each) for each in sets])
    kept = []
    for position, own in enumerate(sets):
        near = [
            k for k in kept if Fraction(len(own & sets[k]), len(own | sets[k])) > Fraction(4, 5)
        ]
        assert originals[position] == min(near, default=position)
        if not near:
            kept.append(position)
    return kept


@settings(deadline=None, max_examples=150)
@given(
    base=st.sets(st.integers(0, 40), max_size=40),
    changes=st.lists(st.sets(st.integers(0, 40), max_size=6), max_size=40),
    longest_scan=st.sampled_from([0, 1, 12]),
)
def test_variations_of_one_text(base, changes, longest_scan):
    # A short scan makes even these few texts split the index.
    with mock.patch.object(duplicates, "_LONGEST_SCAN", longest_scan):
        assert_as_brute_force([base ^ change for change in changes if base ^ change])


def test_many_texts_from_a_small_vocabulary():
    chance = random.Random(1)
    sets = [set(chance.sample(range(18), chance.randint(7, 13))) for _ in range(700)]
    with mock.patch.object(duplicates, "_LONGEST_SCAN", 8):
        assert 300 < len(assert_as_brute_force(sets)) < 690


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("a b c d", "a b c d e", False),
        ("a b c d e", "a b c d e f", True),
        ("Make it BLUE.", " make  it\u00a0blue!", True),
        ("把首页顶部的标题改成蓝色", "请把首页顶部的标题改成蓝色吧", True),
        ("把标题改成蓝色", "把按钮改成蓝色", False),
        ("👍", "👍", True),
        ("👍", "🎉", False),
    ],
)
def test_the_threshold_and_the_tokens(first, second, same):
    assert find_originals([first, second]) == [0, 0 if same else 1]
