import csv
import io
import json
import re
import zipfile
from contextlib import suppress

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fullpass_formats.grades.verdicts import encode
from fullpass_formats.importers.limits import UPLOADED
from fullpass_formats.importers.reading import pack_results, read_results
from fullpass_formats.importers.shapes import StatedTags
from fullpass_formats.problems import InvalidInput
from tests import import_samples as samples
from tests.factories import SECRET, write_files, zip_bytes
from tests.import_samples import CASES, CRITERION_TABLE, PUBLISHED_TABLE, TASK_TABLE

HIDDEN = {task: [f"One. {SECRET}", f"Two. {SECRET}"] for task in CASES}
RESOLVED = {"results/results.json": '{"resolved": ["a"], "no_logs": ["c"]}'}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Reads a folder of files, or one file's content under a name that says nothing."""

    def reader(content, cases=CASES, **options):
        path = tmp_path_factory.mktemp("import") / "upload"
        if isinstance(content, dict):
            write_files(path, content)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_results(path, cases, limits=UPLOADED, **options)

    return reader


def digest(run):
    return [(t.outcome, t.full_pass, encode(t.verdicts)) for t in run.tasks]


def workbook(rows, **parts):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Results")
    for row in rows:
        sheet.append(row)
    book.save(content)
    with zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return content.getvalue()


def test_swe_bench_criteria_are_the_fixes_and_one_for_nothing_broken(read):
    files = {f"wrapper/run/{name}": text for name, text in samples.swe_reports().items()}
    expected = [("graded", True, "PP"), ("graded", False, "PFF"), ("graded", False, "F")]
    assert digest(read(files).runs[0]) == digest(read(zip_bytes(files)).runs[0]) == expected


def test_a_list_of_resolved_tasks_accounts_for_the_others(read):
    metadata = {"metadata.yaml": "tags:\n  model: [m1, m2]\n  agent: H\n  agent_version: 1.10\n"}
    (run,) = read(RESOLVED | metadata).runs
    assert digest(run) == [("graded", True, ""), ("graded", False, ""), ("errored", False, "")]
    assert run.claim == StatedTags(("m1", "m2"), "H", "1.10")


def test_a_summary_accounts_for_tasks_with_no_report(read):
    summary = {"resolved_ids": ["a"], "unresolved_ids": [], "error_ids": ["b"]}
    files = {"m.run.json": json.dumps(summary | {"empty_patch_ids": ["c"]})}
    (run,) = read(files | samples.swe_report("a")).runs
    assert digest(run) == [("graded", True, "PP"), ("errored", False, ""), ("missing", False, "")]


def test_harbor_rewards_decide_and_tests_are_criteria(read):
    artefact = {"job/a__1/agent/result.json": "{broken", "job/a__1/out.csv": TASK_TABLE}
    results = read(samples.harbor_job() | artefact)
    (run,) = results.runs
    assert digest(run) == [
        ("graded", True, "PP"),
        ("graded", False, "PFFF"),
        ("errored", False, ""),
    ]
    assert run.claim == StatedTags(("Model A",), "Harness H", "2.0")
    assert [warning.code for warning in results.warnings] == ["no_result"]


def test_harbor_tests_never_contradict_the_reward(read):
    files = samples.trial("a", 1, "pf") | samples.trial("b", 0, "pp") | samples.trial("c", 0)
    assert [encode(task.verdicts) for task in read(files).runs[0].tasks] == ["PP", "PPF", "F"]


def test_a_model_that_only_the_configuration_names_is_found(read):
    result = {"task_name": "org/a", "trial_name": "a__1", "config": {"agent": {"model_name": "m"}}}
    result["verifier_result"] = {"rewards": {"reward": 0}}
    assert read(json.dumps(result), {"a": []}).runs[0].claim == StatedTags(("m",))


def test_harbor_jobs_and_repeated_trials_are_runs(read):
    files = samples.harbor_job("one") | samples.harbor_job("one", 2) | samples.harbor_job("two")
    assert len(read(files).runs) == 3


def harbor_trials(tasks, **options):
    return {
        name: text for task in tasks for name, text in samples.trial(task, 1, **options).items()
    }


TEN = {task: [] for task in "abcdefghij"}


@pytest.mark.parametrize("missing_as_zero", [False, True])
@pytest.mark.parametrize(
    ("first", "rest", "code", "words"),
    [
        (TEN, harbor_trials("c", number=2), "partial_repeat", 'only 1 of the 10 tasks ("c")'),
        (TEN, harbor_trials("abcdef", number=2), "partial_repeat", '"e" and 1 more'),
        (TEN, harbor_trials("cd", job="retry"), "partial_repeat", "has only 2 of the 10"),
        (TEN, harbor_trials("z", job="other"), "unknown_task", '"z"'),
    ],
)
def test_a_retry_is_no_repeat(read, first, rest, code, words, missing_as_zero):
    with pytest.raises(InvalidInput) as refusal:
        read(harbor_trials(first) | rest, TEN, missing_as_zero=missing_as_zero)
    problem = refusal.value.problems[0]
    assert (problem.code, words in problem.message) == (code, True)
    assert code == "unknown_task" or "--missing" not in str(refusal.value)


@pytest.mark.parametrize(
    ("files", "passed"),
    [
        (harbor_trials(TEN) | harbor_trials("abcdefgh", number=2), [10, 8]),
        (harbor_trials("abcdefgh") | harbor_trials("cdefghij", job="later"), [8, 8]),
        (harbor_trials("ab") | harbor_trials("ab", number=2), [2, 2]),
    ],
)
def test_tasks_that_a_true_repeat_lacks_may_count_as_zero(read, files, passed):
    runs = read(files, TEN, missing_as_zero=True).runs
    assert [sum(task.full_pass for task in run.tasks) for run in runs] == passed


@pytest.mark.parametrize(("cached", "fresh"), [(30, 70), (300, 100)])
def test_cached_tokens_are_counted_once(read, cached, fresh):
    files = samples.trial("a", 1, n_input_tokens=100, n_cache_tokens=cached)
    effort = read(files, {"a": []}).runs[0].tasks[0].effort
    assert effort.figures == {"fresh_input": fresh, "cache_read": cached, "seconds": 90}


@pytest.mark.parametrize("cases", [CASES, HIDDEN])
def test_verdict_files_and_criterion_rows_agree(read, cases):
    results = samples.verdict_results(HIDDEN["a"])
    journal = "\n".join(json.dumps({"type": "result", "value": r}) for r in results)
    spread = {f"{r['uuid']}.json": json.dumps(r) for r in results}
    for content in (json.dumps(results), journal, spread, CRITERION_TABLE):
        verdicts = [encode(task.verdicts) for task in read(content, cases).runs[0].tasks]
        assert verdicts == ["PP", "PH", "FF"]


def test_a_workbook_reads_like_its_csv(read):
    rows = [["Results"], [], ["Model", "Harness", "Task ID", "Resolved", "Cost (USD)"]]
    for cells in (["a", True, 0.25], ["b", False, 1.5], ["c"]):
        rows.append(["Model A", "Harness H", *cells])
    assert read(workbook(rows)) == read({"deep/r.csv": TASK_TABLE})


def workbook_with_cell(xml):
    with zipfile.ZipFile(io.BytesIO(workbook([["task", "resolved"], ["a", 7]]))) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    sheet = "xl/worksheets/sheet2.xml"
    parts[sheet] = re.sub(rb'<c r="B2".*?</c>', xml.encode(), parts[sheet])
    return zip_bytes(parts)


@pytest.mark.parametrize("value", ["<v></v>", "<v/>"])
def test_a_formula_may_give_the_empty_string(read, value):
    book = workbook_with_cell(f'<c r="B2" t="str"><f>IF(1,"","x")</f>{value}</c>')
    assert digest(read(book, {"a": []}).runs[0]) == [("missing", False, "")]


@pytest.mark.parametrize(
    "cell",
    [
        '<c r="B2"><f>1</f><v></v></c>',
        '<c r="B2" t="str"><f>1</f></c>',
        '<c r="B2"><f t="shared" si="0"/></c>',
    ],
)
def test_a_formula_that_was_never_calculated_is_refused(read, cell):
    with pytest.raises(InvalidInput, match="no saved value"):
        read(workbook_with_cell(cell), {"a": []})


def test_spellings_that_a_spreadsheet_makes_name_one_run(read):
    table = "model;harness_version;task;resolved\nCaf\u00e9 1;1.2;a;1\ncafe\u0301-1;1,2;b;0\n"
    (run,) = read(table, {"a": [], "b": []}).runs
    assert run.claim == StatedTags(("Caf\u00e9 1",), "", "1.2")


def test_packing_keeps_the_results_and_nothing_else(read, tmp_path):
    files = samples.harbor_job() | {"job/a__1/agent/trajectory.json": "{}"}
    pack_results(write_files(tmp_path / "job", files), tmp_path / "packed.zip")
    assert read_results(tmp_path / "packed.zip", CASES) == read(files)
    with zipfile.ZipFile(tmp_path / "packed.zip") as archive:
        assert len(archive.namelist()) == 1
        assert not any(b"made-up-key" in archive.read(name) for name in archive.namelist())


TWO_MODELS = "model,task,resolved\nm1,a,1\nm1,b,1\nm1,c,1\nm2,a,1\nm2,b,0\n"
REFUSALS = [
    ("Just a note.", "unknown_format", "No results"),
    ('{"resolved": ["a",]}', "invalid_json", "Line 1"),
    ('{"resolved": ["a", "z"]}', "unknown_task", '"z"'),
    ('{"resolved": ["a", "A"]}', "duplicate_task", '"a"'),
    ('{"resolved_ids": ["a"], "unresolved_ids": ["b"]}', "missing_task", '"c"'),
    (RESOLVED | samples.swe_report("a", 0, 1), "contradictory_result", '"a"'),
    (RESOLVED | {"other.json": '{"resolved_ids": []}'}, "several_runs", "other.json"),
    (RESOLVED | {"metadata.yaml": "a: &a [x]\nb: [*a, *a]"}, "invalid_yaml", "aliases"),
    (samples.harbor_job() | {"job/b__1/result.json": "{"}, "invalid_json", "b__1"),
    (harbor_trials("abc") | harbor_trials("ab", number=2), "missing_task", "trial 2"),
    (TWO_MODELS, "missing_task", 'm2: Task "c"'),
    (TWO_MODELS + ",c,1\n", "invalid_field", "line 7"),
    ("task,resolved\n", "no_results", "no rows"),
    ("task,resolved\na,maybe\n", "invalid_field", "line 2"),
    ("task,resolved,Resolved\na,1,0\n", "duplicate_column", "Line 1"),
    ("task,resolved,cost\na,1,0,25\n", "invalid_row", "Line 2"),
    ("task;resolved;cost\na;1;1.234\n", "invalid_field", "two ways"),
    ("task,resolved,cost\na,1,-1\n", "invalid_field", "zero or more"),
    ("model,task,resolved\n" + "".join(f"m{n},a,1\n" for n in range(201)), "too_many_runs", "201"),
    (CRITERION_TABLE.replace("b,2,PARTIAL\n", ""), "missing_criterion", "criterion 2"),
    (CRITERION_TABLE + f"a,One. {SECRET},FAIL\n", "duplicate_criterion", "line 8"),
    (CRITERION_TABLE + "a,One.,FAIL\n", "unknown_criterion", "line 8"),
    (json.dumps(samples.verdict_results()), "criteria_changed", "criterion 1"),
    (PUBLISHED_TABLE.replace("58.3", "48.3"), "impossible_figures", "line 2"),
    (PUBLISHED_TABLE.replace("87.5", "187.5"), "invalid_field", "0 to 100"),
    ("model,full_pass,strict\nm,0.26,0.7\n", "ambiguous_scale", "percentages"),
    (workbook([["task", "resolved"], ["a", "=1=1"]]), "uncalculated_formula", "values"),
    (workbook([], bomb=bytes(33 * 2**20)), "unpacked_too_large", "32 MiB"),
    (workbook([], entity=b'<!DOCTYPE a [<!ENTITY b "c">]>'), "broken_workbook", "entities"),
    (zip_bytes({"xl/workbook.xml": "<"}), "broken_workbook", "damaged"),
]


@pytest.mark.parametrize(("content", "code", "words"), REFUSALS, ids=[r[1] for r in REFUSALS])
def test_a_refusal_names_its_cause_and_no_criterion(read, content, code, words):
    with pytest.raises(InvalidInput) as refusal:
        read(content, HIDDEN if "criteri" in code else CASES)
    assert refusal.value.problems[0].code == code
    assert words in str(refusal.value)
    assert SECRET not in str(refusal.value)


@settings(max_examples=50, deadline=None)
@given(
    results=st.lists(st.tuples(st.booleans(), st.integers(0, 10**7)), min_size=3, max_size=3),
    delimiter=st.sampled_from(",;\t"),
    mark=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    spell=st.sampled_from([str, str.upper, str.title, " {} ".format]),
    above=st.lists(st.sampled_from([[], ["Results, final"], ["", "", ""]]), max_size=3),
    order=st.permutations(range(3)),
)
def test_a_messy_table_gives_what_was_written(
    read, results, delimiter, mark, encoding, ending, spell, above, order
):
    rows = [["task", "resolved", "cost_usd"]]
    for task, (passed, cents) in zip(CASES, results, strict=True):
        rows += [[task, str(passed), f"{cents / 100:.2f}".replace(".", mark)], ["", "", ""]]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending)
    writer.writerows(above + [[spell(row[column]) for column in order] for row in rows])
    (run,) = read(text.getvalue().encode(encoding)).runs
    assert [(t.full_pass, round(100 * t.effort.cost_usd)) for t in run.tasks] == results


FOLDERS = [
    samples.harbor_job(),
    samples.swe_reports() | RESOLVED | {"metadata.yaml": "tags:\n  model: [m]\n  agent: h\n"},
    {"v.json": json.dumps(samples.verdict_results())},
    *({"t.csv": table} for table in (TASK_TABLE, CRITERION_TABLE, PUBLISHED_TABLE)),
]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "a", "PASS"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("a"), inner),
    max_leaves=3,
)


def with_one_value_changed(value, data):
    if not value or not isinstance(value, dict | list) or data.draw(st.integers(0, 4)) == 0:
        return data.draw(JSON)
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    value[key] = with_one_value_changed(value[key], data)
    return value


@settings(max_examples=200, deadline=None)
@given(files=st.sampled_from(FOLDERS), data=st.data())
def test_damaged_files_are_refused_or_give_whole_consistent_runs(read, files, data):
    name = data.draw(st.sampled_from(sorted(files)))
    text = files[name]
    if name.endswith(".json"):
        text = json.dumps(with_one_value_changed(json.loads(text), data))
    else:
        start = data.draw(st.integers(0, len(text)))
        text = text[:start] + data.draw(st.text(',;"\n.:[e9-%é', max_size=4)) + text[start + 2 :]
    with suppress(InvalidInput):
        for run in read(files | {name: text}, missing_as_zero=True).runs:
            assert [task.task for task in run.tasks] == list(CASES)
            for task in run.tasks:
                assert not task.verdicts or task.full_pass == (set(task.verdicts) == {"PASS"})
