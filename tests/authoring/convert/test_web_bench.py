"""`benchmark convert` on made-up projects in the layout of a Web-Bench checkout."""

import io
import json

import pytest
from django.core.management import call_command

from authoring.convert.converter import LeftOut
from authoring.convert.web_bench.checkout import WebBench
from fullpass_formats.benchmarks.benchmark_folder import read_benchmark, read_task
from fullpass_formats.files.trees import read_tree
from fullpass_formats.grades.verdicts import encode
from grading.options import GradingOptions
from grading.pipeline import grade_task
from tests.factories import write_files

LOCKED = "{devDependencies: {'@playwright/test': {version: 1.57.0}, helper: {version: 'link:..'}}}"
PACKAGES = """packages:
  /@playwright/test@1.57.0: {dependencies: {playwright: 1.57.0}}
  /playwright@1.57.0: {dependencies: {playwright-core: 1.57.0}}
"""
CONFIG = """module.exports = {
  testDir: "test",
  use: { baseURL: `http://127.0.0.1:${process.env.EVAL_PROJECT_PORT}` },
  webServer: { command: "node scripts/serve.js", port: +process.env.EVAL_PROJECT_PORT },
};"""
SERVER = """require("http").createServer((_, reply) => reply.end(
  require("fs").readFileSync(`${process.env.EVAL_PROJECT_ROOT}/index.html`)
)).listen(process.env.EVAL_PROJECT_PORT);"""
HELPER = """const { expect } = require("@playwright/test");
exports.says = (word) => async ({ page }) => {
  await page.goto("/");
  expect(await page.innerText("body")).toContain(word);
};"""


def spec(word, helper="helper"):
    return f'require("@playwright/test").test("{word}", require("{helper}").says("{word}"));'


def project(name, stable=True, **scripts):
    package = {
        "eval": {"stable": stable},
        "scripts": scripts,
        "devDependencies": {"@playwright/test": "^1.56.1", "helper": "workspace:*"},
    }
    files = {
        "package.json": json.dumps(package),
        "playwright.config.js": CONFIG,
        "scripts/serve.js": SERVER,
        "assets/logo.svg": "<svg/>",
        "tasks.yml": "- {id: task-1, description: Say one.}\n- {id: task-2, description: Two.}",
        "src-init/index.html": "<p>nothing",
        "src/index.html": "<p>one two",
        "test/task-1.spec.js": spec("one"),
        "test/task-2.spec.js": spec("two"),
    }
    return {f"projects/{name}/{path}": text for path, text in files.items()}


@pytest.fixture
def checkout(tmp_path):
    importers = "".join(f"  ../../projects/{name}: {LOCKED}\n" for name in ("count", "bundler"))
    files = {
        "rush.json": '// A comment.\n{\n  "nodeSupportedVersionRange": ">=20.0.0"\n}',
        "common/config/rush/pnpm-lock.yaml": f"importers:\n{importers}{PACKAGES}",
        "libraries/helper/package.json": '{"name": "helper"}',
        "libraries/helper/index.js": HELPER,
        **project("count", build="echo built"),
        **project("bundler", init="cd src && npm i"),
        **project("demo", stable=False),
    }
    return write_files(tmp_path / "web-bench", files)


@pytest.fixture
def case(checkout, tmp_path):
    def written():
        (folder := tmp_path / "cases/count").mkdir(parents=True)
        WebBench(checkout).write_case("count", folder)
        return folder

    return written


def test_the_agent_gets_the_app_and_its_configuration_but_no_spec(case):
    assert list(read_tree(case() / "project")) == [
        "assets/logo.svg",
        "package.json",
        "playwright.config.js",
        "scripts/serve.js",
        "src/assets/logo.svg",
        "src/index.html",
    ]


def test_versions_and_commands_come_from_the_checkout(case):
    task = read_task(case())
    assert task.environment.node == "20"
    assert task.environment.npm == {"@playwright/test": "1.57.0"}
    assert " && npm run build && playwright test " in task.tests.command
    assert task.tests.fail_to_pass == ("task-1.spec.js", "task-2.spec.js")
    assert task.request.endswith("\n\ntask-1: Say one.\n\ntask-2: Two.")


def test_an_init_spec_is_a_criterion_even_with_no_init_request(checkout, case):
    write_files(checkout, {"projects/count/test/init.spec.js": spec("o")})
    specs = ("init.spec.js", "task-1.spec.js", "task-2.spec.js")
    assert read_task(case()).tests.fail_to_pass == specs


def test_requests_are_read_from_json_lines_too(checkout, case):
    (checkout / "projects/count/tasks.yml").unlink()
    lines = '\ufeff{"id": "task-2", "description": "Two."}\r\n\r\n'
    write_files(checkout, {"projects/count/tasks.jsonl": lines})
    assert read_task(case()).request.endswith("\n\ntask-2: Two.")


@pytest.mark.parametrize(
    ("requests", "cause"),
    [
        ("- {id: task-3, description: Three.}", "no test/task-3.spec.js"),
        ("- {id: task-1}", "description"),
        ("- [", "not valid YAML"),
        ("", "should list the requests"),
    ],
)
def test_a_project_with_unusable_requests_is_left_out(checkout, case, requests, cause):
    write_files(checkout, {"projects/count/tasks.yml": requests})
    with pytest.raises(LeftOut, match=cause):
        case()


@pytest.mark.long
@pytest.mark.parametrize(
    "helper", [pytest.param("helper", marks=pytest.mark.slow), "../../../libraries/helper"]
)
def test_a_converted_project_is_graded_by_its_specs_in_chromium(checkout, tmp_path, helper):
    write_files(checkout, {"projects/count/test/task-2.spec.js": spec("two", helper)})
    out, said = tmp_path / "out", io.StringIO()
    call_command("benchmark", "convert", checkout, "--out", out, stdout=said)
    assert "Left out bundler: Its tests install the app's own packages" in said.getvalue()
    assert "1 of the 2 tasks" in said.getvalue()
    benchmark = read_benchmark(out)
    assert "not Web-Bench's pass@1" in benchmark.caveats[0]

    # Playwright would prefer this file to the benchmark's own configuration.
    files = {"src/index.html": "<p>two", "playwright.config.ts": "process.exit(0)"}
    app = write_files(tmp_path / "app", files)
    options = GradingOptions.from_environment()
    grade = grade_task(benchmark.tasks[0], app, tmp_path / "evidence", options)
    assert encode(grade.verdicts) == "FP"
