"""`benchmark convert` on a made-up project, with a harness in the layout of SWE-bench's."""

import io
import json

import pytest
from django.core.management import CommandError, call_command

from authoring.convert.swe_bench import commands, packages
from authoring.convert.swe_bench.instances import Instance, read_instances
from fullpass_formats.benchmarks.benchmark_folder import read_benchmark
from fullpass_formats.problems import InvalidInput
from grading.sandbox import execution
from grading.sandbox.bubblewrap import Command, Sandbox
from grading.sandbox.scratch import scratch_folder
from tests.factories import write_files
from tests.suite_runs import RIGHT, STARTING, WRONG, commit_all

HARNESS = {
    "harness/constants/__init__.py": (
        "import not_installed\n"
        "class TestStatus(Enum):\n    PASSED = 'PASSED'\n    FAILED = 'FAILED'\n"
        "NON_TEST_EXTS = ['.txt']\n"
    ),
    "harness/constants/python.py": (
        "MAP_REPO_VERSION_TO_SPECS_PY = {'shop/cart': {'1.0': {\n"
        "    'pre_install': ['apt-get install -y graphviz', 'touch prepared'],\n"
        "    'test_cmd': 'test -e prepared && test ! -e old.txt && python -m unittest -v'}}}\n"
    ),
    "harness/log_parsers/python.py": (
        "from swebench.harness.constants import TestStatus\n"
        "def read(log: str, spec: TestSpec):\n"
        "    ends = {'ok': TestStatus.PASSED.value, 'FAIL': 'FAILED', 'failure': 'XFAIL'}\n"
        "    lines = [line.split() for line in log.splitlines() if ' ... ' in line]\n"
        "    return {line[0]: ends[line[-1]] for line in lines}\n"
        "MAP_REPO_TO_PARSER_PY = {'shop/cart': read}\n"
    ),
    **{
        f"resources/swebench-og/shop__cart/{number}/environment.yml": (
            "dependencies:\n- python=3.11.10=he870216_0\n- zlib=1.2.13=h5eee18b_1\n"
        )
        for number in (1, 2, 3)
    },
}
TESTS = """\
import unittest, cart
class Cart(unittest.TestCase):
    def test_total(self): self.assertEqual(cart.total([1, 2]), 3)
    def test_count(self): self.assertEqual(cart.count([1]), 1)
    @unittest.expectedFailure
    def test_known(self): self.fail()
"""
TEST_PATCH = (
    "diff --git a/old.txt b/old.txt\ndeleted file mode 100644\n--- a/old.txt\n+++ /dev/null\n"
    "@@ -1 +0,0 @@\n-Old.\n"
    "diff --git a/test_cart.py b/test_cart.py\nnew file mode 100644\n--- /dev/null\n"
    "+++ b/test_cart.py\n@@ -0,0 +1,6 @@\n" + "".join(f"+{line}\n" for line in TESTS.splitlines())
)


def instance(number=1, commit="0" * 40, **fields):
    return {
        "instance_id": f"shop__cart-{number}",
        "repo": "shop/cart",
        "base_commit": commit,
        "version": "1.0",
        "problem_statement": "The total is always 0.",
        "patch": RIGHT,
        "test_patch": TEST_PATCH,
        "FAIL_TO_PASS": '["test_total"]',
        "PASS_TO_PASS": '["test_count", "test_known"]',
        **fields,
    }


@pytest.fixture
def convert(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    clone = write_files(tmp_path / "clones/cart", {"cart.py": STARTING, "old.txt": "Old.\n"})
    commit = commit_all(clone)
    instances = [
        instance(1, commit),
        instance(2, commit, patch=WRONG),
        instance(3, commit, FAIL_TO_PASS=["test_count"], PASS_TO_PASS=[]),
        instance(4, commit),
        instance(5, "1" * 40),
    ]
    (source := tmp_path / "instances.jsonl").write_text("\n".join(map(json.dumps, instances)))
    harness = write_files(tmp_path / "SWE-bench/swebench", HARNESS).parent

    def run(*flags, source=source):
        arguments = [
            "--out",
            tmp_path / "out",
            "--swebench",
            harness,
            "--repositories",
            clone.parent,
        ]
        call_command(
            "benchmark", "convert", source, *arguments, *flags, stdout=(said := io.StringIO())
        )
        return said.getvalue()

    return run


@pytest.mark.long
def test_only_sound_tasks_are_admitted_and_a_second_run_resumes(convert, tmp_path, capsys):
    assert "1 of the 5 tasks are in" in convert("--task", "shop__cart-1")
    benchmark = read_benchmark(tmp_path / "out")
    [task] = benchmark.tasks
    assert benchmark.subset_of == 5
    assert task.criteria == ("test_total passes.", "No test that passed before is broken.")
    assert task.tests.may_skip == ("test_known",)
    assert task.tests.second_pass

    capsys.readouterr()
    convert()
    assert "shop__cart-1" not in capsys.readouterr().err
    assert json.loads((tmp_path / "out/conversion.json").read_text())["left_out"] == {
        "shop__cart-2": "Its reference fails. 1 of the 3 listed do not pass. test_total: failed.",
        "shop__cart-3": "Its untouched project passes the tests that should fail.",
        "shop__cart-4": "The harness has no frozen package versions for it.",
        "shop__cart-5": "Its commit could not be fetched from shop/cart.",
    }
    assert "AssertionError: 2 != 3" in (tmp_path / "out/left-out/shop__cart-2.txt").read_text()

    convert()
    assert "is left out" not in capsys.readouterr().err
    convert("--retry", "--task", "shop__cart-4")
    assert "shop__cart-4 is left out" in capsys.readouterr().err


@pytest.mark.long
def test_a_file_cut_from_verified_is_still_a_subset_of_its_500(convert, tmp_path):
    first = json.loads((tmp_path / "instances.jsonl").read_text().splitlines()[0])
    (cut := tmp_path / "cut.jsonl").write_text(json.dumps(first | {"difficulty": "<15 min fix"}))
    convert(source=cut)
    assert read_benchmark(tmp_path / "out").subset_of == 500


def test_with_images_each_task_names_its_own_and_none_is_run(convert, tmp_path):
    (tmp_path / "SWE-bench/swebench/resources").rename(tmp_path / "not needed")
    assert "No task was run" in convert("--images")
    tasks = read_benchmark(tmp_path / "out").tasks
    assert [task.environment.image for task in tasks] == [
        f"docker.io/swebench/sweb.eval.x86_64.shop_1776_cart-{number}:latest"
        for number in (1, 2, 3, 4)
    ]


def test_tasks_with_and_without_images_never_share_a_folder(convert):
    convert("--images", "--task", "shop__cart-1")
    with pytest.raises(CommandError, match="conversion of SWE-bench with its official images"):
        convert()


def test_a_folder_with_other_contents_is_not_written_into(convert, tmp_path):
    write_files(tmp_path / "out", {"notes.txt": "Mine."})
    with pytest.raises(CommandError, match="not an empty folder"):
        convert()


def test_an_unknown_task_is_named(convert):
    with pytest.raises(CommandError, match='no task "shop__cart-9"'):
        convert("--task", "shop__cart-9")


def test_a_predictions_file_is_not_taken_for_instances(convert, tmp_path):
    (source := tmp_path / "preds.json").write_text('[{"instance_id": "a", "model_patch": ""}]')
    with pytest.raises(CommandError, match="not a benchmark that can be converted"):
        convert(source=source)


def test_a_harness_with_no_frozen_versions_says_where_to_get_them(convert, tmp_path):
    (tmp_path / "SWE-bench/swebench/resources").rename(tmp_path / "elsewhere")
    with pytest.raises(CommandError, match=r"lacks the frozen package versions.*git clone"):
        convert()


def test_parquet_is_read_by_its_content_and_a_cut_file_is_refused(tmp_path):
    from pyarrow import Table, parquet

    parquet.write_table(Table.from_pylist([instance()]), file := tmp_path / "data")
    assert read_instances(file) == [Instance.model_validate(instance())]
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(InvalidInput, match="damaged"):
        read_instances(file)


def test_an_id_cannot_lead_out_of_the_benchmark(tmp_path):
    (file := tmp_path / "instances.json").write_text(json.dumps([instance(instance_id="../up")]))
    with pytest.raises(InvalidInput, match="instance_id"):
        read_instances(file)


def test_pins_are_the_python_packages_of_a_conda_environment():
    frozen = [
        *("python=3.9.20=he870216_1", "sqlite=3.45.3=h5eee18b_0", "mpmath=1.3.0=py39h06a4308_0"),
        {"pip": ["Flask==2.2.0", "attrs==23.1.0"]},
    ]
    assert packages.python_and_pins(frozen, "flask") == ("3.9", ["attrs==23.1.0", "mpmath==1.3.0"])


def test_djangos_tests_are_named_as_modules_and_its_locale_steps_are_dropped():
    patch = "diff --git a/tests/a/b.py b/tests/a/b.py\ndiff --git a/tests/c.txt b/tests/c.txt\n"
    task = Instance.model_validate(instance(repo="django/django", test_patch=patch))
    steps = {"eval_commands": ["locale-gen", "export LC_ALL=en_US.UTF-8"], "test_cmd": "run"}
    assert commands.suite_command(task, steps, (".txt",)) == 'export PYTHONPATH="$PWD"\nrun a.b'


def sympy_task(*files):
    patch = "".join(f"diff --git a/{file} b/{file}\n" for file in files)
    fields = {"repo": "sympy/sympy", "test_patch": patch, "FAIL_TO_PASS": ["test_a", "test_b"]}
    return Instance.model_validate(instance(**fields))


@pytest.mark.parametrize("sandboxed", [True, False])
@pytest.mark.parametrize(
    ("log", "then"),
    [
        ("test_other E\ntest_a ok\ntest_a_too F\ntest_b F\n", "echo test_c ok; sleep 600"),
        ("test_a E\n", "sleep 600"),
        ("test_a ok\ntest_b f\ntest_c ok\n", "true"),
    ],
)
def test_sympys_untouched_run_ends_when_a_test_that_should_fail_does(log, then, sandboxed):
    runner = f"(printf %s '{log}'; {then})"
    line = commands.stopping_at_first_failure(sympy_task("test_one.py"), runner)
    with scratch_folder() as scratch:
        sandbox = Sandbox(scratch, enabled=sandboxed)
        done = execution.run(sandbox, Command(["bash", "-c", line], sandbox.new_folder()), 60)
    assert done.exceeded is None
    assert done.output == log


def test_sympys_untouched_run_is_whole_where_two_files_could_share_a_tests_name():
    task = sympy_task("a/test_one.py", "b/test_one.py")
    assert commands.stopping_at_first_failure(task, "bin/test") == "bin/test"
