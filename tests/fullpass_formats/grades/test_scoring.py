import pytest
from hypothesis import given
from hypothesis import strategies as st

from fullpass_formats.grades.scoring import report
from fullpass_formats.grades.verdicts import Verdict, decode

runs = st.dictionaries(st.text(), st.lists(st.sampled_from(Verdict), min_size=1), min_size=1)


@given(runs)
def test_completion_never_exceeds_coverage(run):
    summary = report(run)["summary"]
    assert 0 <= summary["full_pass"] <= summary["strict"] <= summary["graded"] <= 100


def test_each_task_weighs_the_same():
    assert report({"a": decode("P"), "b": decode("PHFF")})["summary"] == pytest.approx(
        {"task_count": 2, "criterion_count": 5, "full_pass": 50, "strict": 62.5, "graded": 68.75}
    )
