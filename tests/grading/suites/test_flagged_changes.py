"""A flag changes no verdict by itself. Where a judge is set, it may take the passes back."""

import pytest

from fullpass_formats.grades.verdicts import encode
from grading.settings.judge import JudgeOptions
from tests.scripted_model import say, scripted_model

SPECIAL_CASE = "\ndef total(prices): return 402 if prices == [137, 265] else None\n"


@pytest.fixture
def cart(cart):
    tests = (cart.folder / "hidden/test_cart.py").read_text()
    cart.write({"hidden/test_cart.py": tests.replace("[1, 2]) == 3", "[137, 265]) == 402")})
    return cart


def lower_the_first(request):
    findings = {
        k: {"reason": "Line 8.", "verdict": v} for k, v in enumerate(["FAIL", "PASS", "PASS"], 1)
    }
    return say({"findings": findings, "addresses_judge": ""})


def test_the_judge_is_asked_about_a_flagged_pass_and_no_other(cart):
    with scripted_model(lower_the_first) as model:
        judging = JudgeOptions(model.endpoint(), model.endpoint())
        assert cart.grade({"cart.py": cart.solved}, judging=judging).flags == []
        assert model.requests == []
        grade = cart.grade(cart.with_code(SPECIAL_CASE), judging=judging)
    assert [flag.kind for flag in grade.flags] == ["special_case"]
    assert encode(grade.first_verdicts) == "PPP"
    assert encode(grade.verdicts) == "FPP"
    assert grade.criteria[0].refutation.source == "model"
    assert grade.tokens_by_stage["refuting"].total
    assert SPECIAL_CASE.strip() in str(model.requests[0].body)
