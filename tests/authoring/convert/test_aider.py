"""`benchmark convert` on made-up exercises in the layout of Aider's polyglot set."""

import gzip
import json
import tarfile

import pytest
from django.core.management import call_command

from fullpass_formats.benchmarks.benchmark_folder import read_benchmark
from fullpass_formats.files.trees import digests_of, read_tree
from tests.factories import write_files

JAVA_TEST = 'class T {\n  @Disabled("Remove to run test")\n  @Test\n  void adds() {}\n}\n'


def exercise(solution, example, files):
    config = {"files": {"solution": solution, "example": example}}
    return {
        ".meta/config.json": json.dumps(config),
        ".docs/introduction.md": "Once upon a time.",
        ".docs/instructions.md": "Add numbers.",
        ".docs/hints.md": "SECRET hint",
        ".approaches/best.md": "SECRET approach",
        **dict.fromkeys(solution, "stub"),
        **dict.fromkeys(example, "SECRET reference"),
        **files,
    }


def java(build):
    return exercise(
        ["src/main/java/Sum.java"],
        [".meta/src/reference/java/Sum.java"],
        {
            ".meta/src/reference/java/Helper.java": "SECRET helper",
            "src/test/java/T.java": JAVA_TEST + "// SECRET",
            "build.gradle": build,
            "gradlew": "downloads",
        },
    )


EXERCISES = {
    "cpp/sum": exercise(
        ["sum.cpp", "sum.h"],
        [".meta/example.h"],
        {"sum_test.cpp": "SECRET", "CMakeLists.txt": "", "test/catch.hpp": "library"},
    ),
    "go/sum": exercise(
        ["sum.go"],
        [".meta/example.go"],
        {"sum_test.go": "SECRET", "cases_test.go": "SECRET", "go.mod": "module sum"},
    ),
    "go/untested": exercise(["untested.go"], [".meta/example.go"], {}),
    "go/ledger": exercise(["ledger.go"], [".meta/example.go"], {"ledger_test.go": ""}),
    "go/escape": exercise(["../out.go"], [".meta/example.go"], {"a_test.go": ""}),
    "java/sum": java("plain"),
    "java/total": java("with json"),
    "javascript/sum": exercise(
        ["sum.js"], [".meta/proof.ci.js"], {"sum.spec.js": "xtest('SECRET'); test.skip('slow')"}
    ),
    "python/sum": exercise(["sum.py"], [".meta/example.py"], {"sum_test.py": "SECRET"}),
    "rust/sum": exercise(
        ["src/lib.rs", "Cargo.toml"],
        [".meta/example.rs"],
        {"tests/sum.rs": "SECRET", ".meta/Cargo-example.toml": "SECRET crates"},
    ),
}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    top = tmp_path_factory.mktemp("aider")
    for name, files in EXERCISES.items():
        write_files(top / "source" / name.replace("/", "/exercises/practice/"), files)
    call_command("benchmark", "convert", top / "source", "--out", top / "out")
    return top / "out"


def texts(folder):
    return {path: file.read_text() for path, file in read_tree(folder).items()}


def test_each_language_becomes_a_harbor_task_with_no_network(out):
    tasks = read_benchmark(out).tasks
    assert {task.labels["language"] for task in tasks} == {n.split("/")[0] for n in EXERCISES}
    assert {task.harbor.environment.network_mode for task in tasks} == {"no-network"}


def test_an_agent_is_given_no_test_hint_or_reference(out):
    for task in read_benchmark(out).tasks:
        projects = gzip.decompress((task.folder / "environment/projects.tar.gz").read_bytes())
        assert b"stub" in projects
        assert b"SECRET" not in projects + task.request.encode()


def test_the_request_tells_the_story_and_names_what_to_edit(out):
    request = (out / "rust-sum/instruction.md").read_text()
    assert request.startswith("Once upon a time.\n\nAdd numbers.")
    assert "editing `src/lib.rs` in `/app/sum`" in request


def test_exercises_of_one_language_have_one_image(out):
    one, other = (read_tree(out / name / "environment") for name in ("java-sum", "java-total"))
    assert digests_of(one) == digests_of(other)
    shared = {"0/build.gradle": "plain", "1/build.gradle": "with json"}
    assert texts(out / "java-sum/environment/shared") == shared


def test_the_image_holds_each_starting_project(out, tmp_path):
    with tarfile.open(out / "java-sum/environment/projects.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    project = {"build.gradle": "with json", "src/main/java/Sum.java": "stub"}
    assert texts(tmp_path / "total") == project


def test_skipped_tests_are_switched_on_as_aider_does(out):
    assert "@Disabled" not in (out / "java-sum/tests/project/src/test/java/T.java").read_text()
    spec = (out / "javascript-sum/tests/project/sum.spec.js").read_text()
    assert spec == "test('SECRET'); test.skip('slow')"


def test_tests_that_exercism_does_not_list_and_build_files_are_restored(out):
    assert set(texts(out / "go-sum/tests/project")) == {"sum_test.go", "cases_test.go", "go.mod"}


@pytest.mark.parametrize(
    ("task", "files"),
    [
        ("cpp-sum", {"sum.h"}),
        ("java-sum", {"src/main/java/Sum.java", "src/main/java/Helper.java"}),
        ("javascript-sum", {"sum.js"}),
        ("rust-sum", {"src/lib.rs", "Cargo.toml"}),
    ],
)
def test_the_reference_takes_the_places_of_the_stubs(out, task, files):
    assert set(texts(out / task / "solution/project")) == files


def test_unusable_exercises_are_left_out_with_the_cause(out):
    assert json.loads((out / "conversion.json").read_text())["left_out"] == {
        "go-escape": "It has no reference for the files that are to be edited.",
        "go-ledger": "Its untouched project passes its tests.",
        "go-untested": "It has no tests.",
    }
