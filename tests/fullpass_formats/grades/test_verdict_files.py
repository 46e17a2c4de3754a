import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fullpass_formats.grades.results import CriterionGrade, Finding, TaskGrade
from fullpass_formats.grades.scoring import report
from fullpass_formats.grades.verdict_files import journal_line, parse_verdicts, read_cases
from fullpass_formats.grades.verdicts import FULL_REWARD, Verdict
from fullpass_formats.importers.reading import read_results
from fullpass_formats.problems import InvalidInput
from tests import harbor_runs

CASES = {"a": ("Secret one", "Secret two"), "b": ("Secret three",)}


def result(uuid, *verdicts, criteria=None):
    pairs = zip(criteria or CASES[uuid], verdicts, strict=False)
    return {
        "uuid": uuid,
        "requirements": [{"req": r, "verdict": v, "evidence": "seen"} for r, v in pairs],
    }


def lines(*values):
    return "\n".join(map(json.dumps, values))


A, B = result("a", "PASS", "PARTIAL"), result("b", "FAIL")
MESSY_B = {"UUID": "B", "Requirements": [{"req": " Secret  three", "Verdict": "fail "}], "total": 9}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([B, A], indent=2),
        json.dumps([A, MESSY_B]),
        json.dumps({"a": A, "b": {"requirements": B["requirements"]}, "total": 100}),
        lines(A, B),
        lines(
            {"type": "started", "uuid": "a"},
            {"type": "result", "value": A},
            {"note": "halfway"},
            {"type": "first_pass", **result("b", "PASS")},
            {"type": "result", "result": B},
        ),
    ],
)
def test_every_shape_reads_alike(text):
    file = parse_verdicts(text, "f", CASES)
    assert list(file.verdicts.items()) == [("a", ["PASS", "PARTIAL"]), ("b", ["FAIL"])]
    assert file.evidence["a"] == ["seen", "seen"]


@pytest.mark.parametrize("value", [B, {"type": "result", "value": B}])
def test_one_result_with_the_rest_as_zero(value):
    file = parse_verdicts(json.dumps(value), "f", CASES, missing_as_zero=True)
    assert (file.verdicts["a"], file.missing) == (["FAIL", "FAIL"], ["a"])


@pytest.mark.parametrize(
    ("value", "codes"),
    [
        ([A], ["missing_task"]),
        ([A, B, A], ["duplicate_task"]),
        ([A, B, B | {"uuid": "c"}], ["unknown_task"]),
        ([result("a", "PASS"), result("b", "YES")], ["criteria_changed", "invalid_field"]),
        ([A, result("b", "PASS", criteria=["Easier"])], ["criteria_changed"]),
        ([result("a", "PASS", "FAIL", criteria=CASES["a"][::-1]), B], ["criteria_reordered"]),
        ({"a": A, "b": A}, ["invalid_field", "missing_task"]),
        ([A, B, {"type": "result"}], ["invalid_field"]),
        ([], ["no_results", "missing_task", "missing_task"]),
    ],
)
def test_refusals_never_quote_the_criteria(value, codes):
    with pytest.raises(InvalidInput) as caught:
        parse_verdicts(json.dumps(value), "f", CASES)
    assert [problem.code for problem in caught.value.problems] == codes
    assert "Secret" not in str(caught.value)


def test_a_problem_in_json_lines_names_its_line():
    with pytest.raises(InvalidInput, match=r"Line 2.*'OK', but should be PASS"):
        parse_verdicts(lines(A, result("b", "OK")), "f", CASES)


def test_cases(tmp_path):
    file, case = tmp_path / "cases.json", {"uuid": "a", "ws": "x", "rubrics": [{"req": "One"}]}
    file.write_text(json.dumps([case]))
    assert read_cases(file) == {"a": ("One",)}
    file.write_text(json.dumps([case, case, {"uuid": "b", "rubrics": []}]))
    with pytest.raises(InvalidInput) as caught:
        read_cases(file)
    assert [p.code for p in caught.value.problems] == ["invalid_field", "duplicate_task"]


findings = st.builds(Finding, reason=st.text("ab\n\u2028é"))


@given(st.lists(st.tuples(findings, st.none() | findings), min_size=1, max_size=4))
def test_a_journal_reads_back_as_its_final_verdicts(pairs):
    criteria = [CriterionGrade(first=first, refutation=second) for first, second in pairs]
    grade = TaskGrade(task_id="a", outcome="graded", criteria=criteria)
    texts = [f"Criterion {number}" for number in range(len(pairs))]
    assert parse_verdicts(journal_line(grade, texts), "f", {"a": texts}).verdicts == {
        "a": grade.verdicts
    }


words = st.sampled_from(
    ["uuid", "type", "result", "value", "requirements", "req", "verdict", "a", "b", "PASS"]
)
anything = st.recursive(
    st.none() | st.integers() | words | st.sampled_from([A, B]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)


@given(st.lists(anything, min_size=1, max_size=3))
def test_any_json_is_scored_whole_or_refused(values):
    try:
        file = parse_verdicts(lines(*values), "f", CASES, missing_as_zero=True)
    except InvalidInput:
        return
    assert [len(verdicts) for verdicts in file.verdicts.values()] == [2, 1]
    assert all(isinstance(v, Verdict) for verdicts in file.verdicts.values() for v in verdicts)


def test_totals_beside_keyed_results_are_ignored():
    result = {"requirements": [{"req": "It works.", "verdict": "FAIL"}]}
    text = json.dumps({"t": result, "summary": {"strict": 100}})
    assert parse_verdicts(text, "file", {"t": ["It works."]}).verdicts == {"t": ["FAIL"]}


def test_a_journal_keeps_a_verifiers_own_tests_and_its_reward(tmp_path):
    grades = [
        harbor_runs.grade("a", tmp_path, "PPF"),
        harbor_runs.grade("b", tmp_path, "F", partial_reward=0.8765),
    ]
    journal = "".join(journal_line(grade, [FULL_REWARD]) for grade in grades)
    scored = report(parse_verdicts(journal, "journal", dict.fromkeys("ab", (FULL_REWARD,))).tallies)
    assert scored == report({grade.task_id: grade.tally for grade in grades})
    assert scored["summary"]["strict"] == pytest.approx(50 * (2 / 3 + 0.8765))
    (tmp_path / "journal.jsonl").write_text(journal)
    [run] = read_results(tmp_path / "journal.jsonl", dict.fromkeys("ab", ())).runs
    assert [task.partial_reward for task in run.tasks] == [None, 0.8765]
